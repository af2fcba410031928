"""Finding an object, or a part of it, in one frame with the model."""

import numpy as np

from segcore._util.arrays import Mask
from segcore.objects.graph import choosing as without_model
from segcore.objects.interface import Scene
from segcore.objects.prompts import BoxPrompt, ClickPrompt
from segcore.objects.sam2.model import Model, Point
from segcore.objects.sam2.views import View, close_up, whole_frame
from segcore.objects.window import Box, Window, bounding_box, overlap


def from_box(model: Model, scene: Scene, box: BoxPrompt) -> Mask:
    """Of the model's proposals, the one that fills the box best."""
    filled = np.zeros(scene.rgb.shape[:2], bool)
    filled[box.top : box.top + box.height, box.left : box.left + box.width] = True
    drawn = bounding_box(filled)
    view = _view(model, scene, close_up(drawn, scene.size))
    proposals = view.decode(_corners(drawn))
    masks = [view.mask(proposal) for proposal in proposals]
    scores = [
        proposal.quality + 2 * overlap(_filled(mask), filled)
        for proposal, mask in zip(proposals, masks, strict=True)
    ]
    if REC is not None:
        REC.append((proposals, masks, scores))
    found = masks[int(np.argmax(scores))]
    return found if found.any() else without_model.from_box(scene, box)


def from_rough(model: Model, scene: Scene, rough: Mask) -> Mask:
    """Of the model's proposals, the one that is most like the mask."""
    box = bounding_box(rough)
    view = _view(model, scene, close_up(box, scene.size))
    proposals = view.decode(_corners(box))
    masks = [view.mask(proposal) for proposal in proposals]
    scores = [p.quality + 2 * overlap(m, rough) for p, m in zip(proposals, masks, strict=True)]
    found = masks[int(np.argmax(scores))]
    return found if overlap(found, rough) > 0.25 else without_model.from_rough(scene, rough)


def from_clicks(model: Model, scene: Scene, clicks: tuple[ClickPrompt, ...]) -> Mask:
    view = _view(model, scene, whole_frame(scene.size))
    proposals = view.decode([_point(click) for click in clicks[-_MOST_POINTS:]])
    # One click may mean a part or the whole, and the model then has a head for each reading.
    best = max(proposals[1:], key=lambda one: one.quality) if len(clicks) == 1 else proposals[0]
    return view.mask(best)


def part_at(model: Model, scene: Scene, mask: Mask, click: ClickPrompt) -> Mask:
    return without_model.part_at(scene, mask, click)


_MOST_POINTS = 32
REC = None


def _view(model: Model, scene: Scene, window: Window) -> View:
    return scene.cached(window, lambda: View(model, scene.rgb, window))


def _point(click: ClickPrompt) -> Point:
    return click.x, click.y, int(click.add)


def _corners(box: Box) -> list[Point]:
    left, top, width, height = box
    return [(left, top, 2), (left + width - 1, top + height - 1, 3)]


def _filled(mask: Mask) -> Mask:
    left, top, width, height = bounding_box(mask)
    filled = np.zeros_like(mask)
    filled[top : top + height, left : left + width] = True
    return filled
