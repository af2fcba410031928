"""Finding an object, or a part of it, in one frame with the model."""

from collections.abc import Callable
from functools import partial

import numpy as np

from segcore._util.arrays import Mask
from segcore._util.sizes import Size
from segcore.objects.clicks import parts
from segcore.objects.cues.pixels import distance_to
from segcore.objects.cues.window import Box, FrameWindow, bounding_box, filled, overlap
from segcore.objects.graph import choosing as without_model
from segcore.objects.interface import PromptScene
from segcore.objects.prompts import BoxPrompt, ClickPrompt
from segcore.objects.sam2.model import Point, Sam2
from segcore.objects.sam2.views import EncodedWindow, close_up, whole_frame

_MOST_POINTS = 32
_SURE, _ALIKE = 0.7, 0.25
_QUALITY_ODDS = 7.3


def from_box(model: Sam2, scene: PromptScene, box: BoxPrompt) -> Mask:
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


def from_rough(model: Sam2, scene: PromptScene, rough: Mask) -> Mask:
    """Of the model's proposals, the one that is most like the mask."""
    found, _ = _best(*_close_up(model, scene, rough), partial(overlap, rough))
    return found if overlap(found, rough) > _ALIKE else without_model.from_rough(scene, rough)


def from_clicks(model: Sam2, scene: PromptScene, clicks: tuple[ClickPrompt, ...]) -> Mask:
    view = _view(model, scene, whole_frame(scene.size))
    proposals = view.decode([_point(click) for click in clicks[-_MOST_POINTS:]])
    # One click may mean a part or the whole, and the model has a head for each reading.
    best = max(proposals[1:], key=lambda one: one.quality) if len(clicks) == 1 else proposals[0]
    return view.mask(best)


def part_at(model: Sam2, scene: PromptScene, mask: Mask, click: ClickPrompt, first: Box) -> Mask:
    """The model's proposals compete with those of the picture, which can be thinner."""
    view = _view(model, scene, _window_for(click, first, scene.size))
    things = view.decode([(click.x, click.y, 1)])[1:]
    offers = [parts.Offer(view.mask(thing), _QUALITY_ODDS * thing.quality) for thing in things]
    corrected = view.decode([_point(click), (*_core(mask), 1)], mask)[0]
    advice = view.mask(corrected) == click.add
    offers.append(parts.Offer(advice, _QUALITY_ODDS * corrected.quality))
    return parts.part_at(scene, mask, click, offers, advice)


def _close_up(model: Sam2, scene: PromptScene, marked: Mask) -> tuple[EncodedWindow, list[Point]]:
    """A view of the marked pixels, and the corners of their box."""
    left, top, width, height = box = bounding_box(marked)
    corners: list[Point] = [(left, top, 2), (left + width - 1, top + height - 1, 3)]
    return EncodedWindow(model, scene.rgb, close_up(box, scene.size)), corners


def _best(
    view: EncodedWindow, points: list[Point], fit: Callable[[Mask], float]
) -> tuple[Mask, float]:
    """The proposal that fits best, with the model's estimate of its quality."""
    offers = ((view.mask(proposal), proposal.quality) for proposal in view.decode(points))
    return max(offers, key=lambda offer: offer[1] + 2 * fit(offer[0]))


def _core(mask: Mask) -> tuple[int, int]:
    """x and y of the pixel that lies deepest inside."""
    y, x = divmod(int(distance_to(~mask).argmax()), mask.shape[1])
    return x, y


def _window_for(click: ClickPrompt, box: Box, frame: Size) -> FrameWindow:
    """A close-up that a small change to the box seldom moves, or else the whole frame."""
    corner, sides = np.array(box[:2]), np.array(box[2:])
    step = 2 ** round(np.log2(max(*sides, 8) / 4))
    low, high = corner // step, -((corner + sides) // -step)
    left, top, width, height = (int(step * value) for value in (*low, *(high - low)))
    window = close_up((left, top, width, height), frame, margin=0.15)
    holds = 0 <= click.x - window.left < window.width and 0 <= click.y - window.top < window.height
    return window if sides.all() and holds else whole_frame(frame)


def _view(model: Sam2, scene: PromptScene, window: FrameWindow) -> EncodedWindow:
    """Only the first click that needs it waits for the encoder."""
    return scene.cached((model, window), lambda: EncodedWindow(model, scene.rgb, window))


def _point(click: ClickPrompt) -> Point:
    return click.x, click.y, int(click.add)
