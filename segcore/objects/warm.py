"""Loading what tracking and previews need, so that no request pays for it."""

import numpy as np

from segcore.objects.cues.window import bounding_box
from segcore.objects.interface import PromptScene, TrackerPicture
from segcore.objects.loading import load_tracker
from segcore.objects.prompts import BoxPrompt, ClickPrompt, Tracker


def warm_up(name: Tracker = "graph") -> None:
    """Run a tracker once, which loads its kernels and, for `sam2`, its model."""
    tracker = load_tracker(name)
    rgb = np.random.default_rng(0).integers(0, 60, (48, 64, 3), np.uint8)
    rgb[12:36, 20:44] += 180
    regions = (rgb[..., 0] > 100).astype(np.int32)
    scene, picture = (
        PromptScene(rgb, regions, lambda: regions, lambda: [rgb]),
        TrackerPicture(rgb, regions, regions),
    )
    mask = tracker.from_box(scene, BoxPrompt(left=20, top=12, width=24, height=24))
    tracker.part_at(scene, mask, ClickPrompt(x=46, y=20), bounding_box(mask))
    list(tracker.follow(tracker.start(picture, regions > 0, None), picture, [picture] * 2))
