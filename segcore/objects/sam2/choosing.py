"""Finding an object, or a part of it, in one frame with the model."""

from collections.abc import Callable
from functools import partial

from segcore._util.arrays import Mask
from segcore.objects.cues.pixels import distance_to
from segcore.objects.cues.window import bounding_box, filled, overlap
from segcore.objects.graph import choosing as without_model
from segcore.objects.graph.parts import centred_on, near_click
from segcore.objects.interface import Scene
from segcore.objects.prompts import BoxPrompt, ClickPrompt
from segcore.objects.sam2.model import Point, Sam2
from segcore.objects.sam2.views import View, close_up, whole_frame

_MOST_POINTS = 32
_SURE, _ALIKE = 0.7, 0.25


def from_box(model: Sam2, scene: Scene, box: BoxPrompt) -> Mask:
    """Of the model's proposals, the one that reaches the box's sides best."""
    inside = filled((box.left, box.top, box.width, box.height), scene.size)
    view, corners = _close_up(model, scene, inside)
    found, quality = _best(
        view, corners, lambda mask: overlap(filled(bounding_box(mask), scene.size), inside)
    )
    if quality > _SURE and found.any():
        return found
    # In a box that is mostly empty the model tends to take the background. Motion does not.
    guess = without_model.from_box(scene, box)
    found, _ = _best(view, [(*_core(guess), 1)], partial(overlap, guess))
    return found & inside if overlap(found, guess) > _ALIKE else guess


def from_rough(model: Sam2, scene: Scene, rough: Mask) -> Mask:
    """Of the model's proposals, the one that is most like the mask."""
    found, _ = _best(*_close_up(model, scene, rough), partial(overlap, rough))
    return found if overlap(found, rough) > _ALIKE else without_model.from_rough(scene, rough)


def from_clicks(model: Sam2, scene: Scene, clicks: tuple[ClickPrompt, ...]) -> Mask:
    view = _whole(model, scene)
    proposals = view.decode([_point(click) for click in clicks[-_MOST_POINTS:]])
    # One click may mean a part or the whole, and the model has a head for each reading.
    best = max(proposals[1:], key=lambda one: one.quality) if len(clicks) == 1 else proposals[0]
    return view.mask(best)


def part_at(model: Sam2, scene: Scene, mask: Mask, click: ClickPrompt) -> Mask:
    """What the model would change, where that is a solid part. Thin ones are past its grid."""
    part = near_click(scene, mask, click)
    x, y = _core(mask)
    view = _whole(model, scene)
    changed = view.mask(view.decode([_point(click), (x, y, 1)], mask)[0]) != mask
    solid = centred_on(click, changed & (mask != click.add), mask)
    return part if solid[y, x] else part | solid


def _close_up(model: Sam2, scene: Scene, marked: Mask) -> tuple[View, list[Point]]:
    """A view of the marked pixels, and the corners of their box."""
    left, top, width, height = box = bounding_box(marked)
    corners: list[Point] = [(left, top, 2), (left + width - 1, top + height - 1, 3)]
    return View(model, scene.rgb, close_up(box, scene.size)), corners


def _best(view: View, points: list[Point], fit: Callable[[Mask], float]) -> tuple[Mask, float]:
    """The proposal that fits best, with the model's estimate of its quality."""
    offers = ((view.mask(proposal), proposal.quality) for proposal in view.decode(points))
    return max(offers, key=lambda offer: offer[1] + 2 * fit(offer[0]))


def _core(mask: Mask) -> tuple[int, int]:
    """x and y of the pixel that lies deepest inside."""
    y, x = divmod(int(distance_to(~mask).argmax()), mask.shape[1])
    return x, y


def _whole(model: Sam2, scene: Scene) -> View:
    """It serves every click on a frame, so that only the first waits for the encoder."""
    return scene.cached((model,), lambda: View(model, scene.rgb, whole_frame(scene.size)))


def _point(click: ClickPrompt) -> Point:
    return click.x, click.y, int(click.add)
