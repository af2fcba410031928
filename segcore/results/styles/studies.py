"""All that is worked out about a frame before any control has a say."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from segcore._util.arrays import Bytes, Ints
from segcore._util.memory import keep_freed_memory
from segcore._util.threads import mapped
from segcore.formats.frame_regions import FrameRegions
from segcore.formats.stored import StoredResult
from segcore.results.styles.anchors import LIFE
from segcore.results.styles.painterly import Layout, Planner
from segcore.results.styles.palettes import SteadyColours, vivid
from segcore.results.styles.sketch import Sketch, Sketcher
from segcore.results.styles.steadying import Warp

_COLOUR_FRAMES = {"mean": 12, "cartoon": 8, "lines": 8, "painterly": 4}
_SETTLING = {"cartoon": 7, "lines": 7, "painterly": 2}
_LOOK_BACK = {"mean": 11, "cartoon": 7, "lines": 7, "painterly": LIFE + 3}


@dataclass(frozen=True)
class Study:
    """One frame, ready to be drawn in one style."""

    frame: int
    regions: FrameRegions
    rgb: Bytes
    means: Bytes
    """(N, 3) the regions' colours in the source, over the last few frames."""
    sketch: Sketch | None = None
    layout: Layout | None = None

    @property
    def link(self) -> Warp | None:
        """To the frame studied before, for the styles that are steadied along the flow."""
        return self.sketch.link if self.sketch else self.layout.link if self.layout else None


class Studies:
    """Studies frames for one style, in rising order. It starts afresh in each shot."""

    def __init__(self, result: StoredResult, style: str) -> None:
        self._manifest, self._style = result.manifest, style
        self.settling = _SETTLING.get(self._style, 0)
        """How many frames must be drawn before one, for its marks to have faded as they should."""
        self._start(0)
        keep_freed_memory()

    def first_needed(self, frame: int) -> int:
        """The earliest frame that has a say in how a frame looks."""
        first = self._manifest.shot_at(frame).first_frame
        return max(frame - _LOOK_BACK.get(self._style, 0), first)

    def study(self, frame: int, labels: Ints, rgb: Bytes) -> Study:
        """From (H, W) labels and the (H, W, 3) source."""
        if frame > self._shot_end:
            self._start(frame)
        regions = FrameRegions(labels)
        means = self._colours.update(frame, regions, rgb)
        sketch = layout = None
        if self._style in ("cartoon", "lines"):
            sketch = self._sketcher.sketch(frame, regions.index, vivid(means), rgb)
        elif self._style == "painterly":
            layout = self._planner.lay_out(frame, rgb)
        return Study(frame, regions, rgb, means, sketch, layout)

    def _start(self, frame: int) -> None:
        self._shot_end = self._manifest.shot_at(frame).last_frame
        self._colours = SteadyColours(_COLOUR_FRAMES.get(self._style, 1))
        self._sketcher, self._planner = Sketcher(self._style == "cartoon"), Planner()


def study_span(
    result: StoredResult,
    style: str,
    regions: int | None,
    span: range,
    spare: Callable[[], bool] = lambda: False,
) -> Generator[Study, None, None]:
    """The studies of a span, after those of the frames that must be drawn first, to settle.

    Whenever a core is `spare`, frames are studied on it while the caller draws.
    """
    studies = Studies(result, style)
    needed = range(studies.first_needed(span.start), span.stop)
    with (
        closing(result.iter_labels(needed.start, needed.stop - 1, regions)) as labels,
        closing(result.source.frames(needed)) as sources,
    ):
        frames = zip(needed, labels, (source.rgb() for source in sources), strict=True)
        with closing(mapped(lambda frame: studies.study(*frame), frames, spare)) as studied:
            yield from (study for study in studied if study.frame >= span.start - studies.settling)
