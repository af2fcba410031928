"""From the prompts on one frame to the object's mask in it."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256

import cv2
import numpy as np

from segcore._util.arrays import Mask
from segcore.formats.manifest import Manifest
from segcore.formats.objects import from_runs, to_runs
from segcore.objects.cues.pixels import blurred, describe, distance_to
from segcore.objects.cues.window import FrameWindow, bounding_box
from segcore.objects.interface import AnyTracker, PromptScene
from segcore.objects.masks import read_mask
from segcore.objects.prompts import ClickPrompt, FramePrompts, MaskPrompt

_ON_EDGES = 1.38  # How much stronger the edges under an outline are than those beside it.


def select(
    tracker: AnyTracker,
    scene: PromptScene,
    manifest: Manifest,
    prompts: FramePrompts,
    guess: Mask | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Mask:
    """The object in a prompted frame. Without a mask or box, its clicks correct the `guess`.

    `tick` is called between prompts.
    """
    mask = np.zeros(scene.rgb.shape[:2], bool)
    for prompt in prompts.masks:
        tick()
        key = tracker, sha256(prompt.model_dump_json().encode()).digest()
        mask |= _cached(scene, key, partial(_masked, tracker, scene, manifest, prompt))
    for box in prompts.boxes:
        tick()
        mask |= _cached(scene, (tracker, box), partial(tracker.from_box, scene, box))
    if guess is not None and not prompts.outlines:
        mask = guess
    first = bounding_box(mask)
    if not mask.any() and any(click.add for click in prompts.clicks):
        mask = tracker.from_clicks(scene, prompts.clicks)
    # A later click on a pixel overrules an earlier one.
    clicks = list({(click.x, click.y): click for click in prompts.clicks}.values())
    for place, click in enumerate(clicks):
        if mask[click.y, click.x] != click.add:
            tick()
            state = tracker, click, first, sha256(to_runs(mask).tobytes()).digest()
            part = _cached(scene, state, partial(tracker.part_at, scene, mask, click, first))
            part = _sparing(part, click, clicks[:place])
            mask = mask | part if click.add else mask & ~part
    return mask


def _cached(scene: PromptScene, key: tuple[object, ...], find: Callable[[], Mask]) -> Mask:
    return from_runs(scene.cached(key, lambda: to_runs(find())), scene.size)


def _sparing(part: Mask, click: ClickPrompt, earlier: list[ClickPrompt]) -> Mask:
    """A click's part holds its own pixel, and ends half way to any contrary click in it."""
    rows, columns = np.ogrid[: part.shape[0], : part.shape[1]]
    for other in earlier:
        if other.add != click.add and part[other.y, other.x]:
            along = (columns - (other.x + click.x) / 2) * (click.x - other.x)
            part &= along + (rows - (other.y + click.y) / 2) * (click.y - other.y) > 0
    part[click.y, click.x] = True
    return part


def _masked(
    tracker: AnyTracker, scene: PromptScene, manifest: Manifest, prompt: MaskPrompt
) -> Mask:
    mask = read_mask(prompt, manifest)
    if prompt.rough and not lies_on_edges(scene, mask):
        return tracker.from_rough(scene, mask)
    return mask


def lies_on_edges(scene: PromptScene, mask: Mask) -> bool:
    """Whether an outline follows the picture so well that a tracker could only spoil it."""
    window = FrameWindow.around(bounding_box(mask), 12, scene.size, 250_000)
    inside = window.cover(mask) > 0.5
    depth = distance_to(~inside) - distance_to(inside)
    slopes = [
        cv2.Sobel(blurred(np.clip(depth, -20, 20), 2), -1, *order) for order in ((1, 0), (0, 1))
    ]
    across = sum(
        np.abs(cv2.Sobel(plane, -1, 1, 0) * slopes[0] + cv2.Sobel(plane, -1, 0, 1) * slopes[1])
        for plane in (blurred(plane, 1) for plane in describe(window.crop(scene.rgb))[:3])
    )
    strength = np.sqrt(across / (np.hypot(*slopes) + 1e-3))
    on, beside = np.abs(depth) < 1.5, (np.abs(depth) > 3.5) & (np.abs(depth) < 7)
    return bool(
        on.any() and beside.any() and strength[on].mean() > _ON_EDGES * strength[beside].mean()
    )
