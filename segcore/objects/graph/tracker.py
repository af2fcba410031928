"""The `graph` tracker."""

from collections.abc import Iterable, Iterator

from segcore._util.arrays import Mask
from segcore.objects.clicks.parts import part_at
from segcore.objects.cues.window import Box
from segcore.objects.graph import choosing, following
from segcore.objects.graph.state import GraphState, start
from segcore.objects.interface import PromptScene, TrackerPicture
from segcore.objects.prompts import ClickPrompt


class GraphTracker:
    """An `ObjectTracker` that needs no model."""

    state_type = GraphState
    caution = 0.0
    from_box = staticmethod(choosing.from_box)
    from_rough = staticmethod(choosing.from_rough)
    from_clicks = staticmethod(choosing.from_clicks)
    start = staticmethod(start)

    def part_at(self, scene: PromptScene, mask: Mask, click: ClickPrompt, first: Box) -> Mask:
        return part_at(scene, mask, click)

    def follow(
        self, state: GraphState, first: TrackerPicture, pictures: Iterable[TrackerPicture]
    ) -> Iterator[tuple[Mask, GraphState]]:
        last = first
        for picture in pictures:
            mask, state = following.advance(state, last, picture)
            yield mask, state
            last = picture
