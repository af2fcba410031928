"""The object in a frame that lies between two key frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segcore._util.arrays import Floats, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.histograms import (
    COLOURS,
    colour_bins,
    contrast,
    histogram,
    smoothed,
    surroundings,
)
from segcore.objects.interface import Picture
from segcore.objects.motion import Motion
from segcore.objects.pixels import EdgeFilter, blurred, describe, distance_to, outline
from segcore.objects.shares import Shares, label_means, painted
from segcore.objects.window import Window, bounding_box, overlap

_PIXELS = 90_000
W = {
    "bias": 0.0,
    "carried": 1.0,
    "trusted": 1.0,
    "votes": 1.5,
    "colour": 1.0,
    "depth": 1.0,
    "supervoxel": 0.5,
}
W2 = {"own": 1.0, "edges": 1.0, "blur": 1.0, "pool": 0.3}
REC = None


@dataclass(frozen=True)
class Key:
    """A frame whose mask the model, or a prompt, has given."""

    picture: Picture
    mask: Mask

    @cached_property
    def centre(self) -> Floats:
        rows, columns = (
            np.nonzero(self.mask[::2, ::2]) if self.mask[::2, ::2].any() else np.nonzero(self.mask)
        )
        return np.array([columns.mean(), rows.mean()], np.float32) * 2

    @cached_property
    def supervoxels(self) -> Shares:
        return Shares.in_frame(self.picture.finest_labels, self.mask)


def between(picture: Picture, first: Key, second: Key, share: float) -> tuple[Mask, float]:
    """The mask at a `share` of the way, and how far the two keys agree on it, from 0 to 1."""
    keys = [
        (key, weight) for key, weight in ((first, 1 - share), (second, share)) if key.mask.any()
    ]
    if not keys:
        return first.mask, 1.0
    # Each key is seen through a window that moves with the object, which leaves little to the flow.
    centre = np.average([key.centre for key, _ in keys], 0, [weight for _, weight in keys])
    boxes = np.array([bounding_box(key.mask) for key, _ in keys], float)
    boxes[:, :2] += [centre - key.centre for key, _ in keys]
    low, high = boxes[:, :2].min(0), (boxes[:, :2] + boxes[:, 2:]).max(0)
    left, top, width, height = (round(value) for value in (*low, *(high - low)))
    margin = max(0.2 * np.sqrt(width * height), 20)
    window = Window.around((left, top, width, height), margin, picture.size, _PIXELS, 1.5)
    features = describe(window.crop(picture.rgb))
    bins, supervoxels = (
        colour_bins(features),
        FrameRegions(window.ids(picture.finest_labels, picture.size)),
    )

    sides, says, guesses = [], [], []
    for key, weight in keys:
        there = window.moved(*(key.centre - centre), picture.size)
        seen, inside = describe(there.crop(key.picture.rgb)), there.cover(key.mask)
        motion = Motion(features, seen)
        signed = 2 * motion.carry(inside) - 1
        colours = smoothed(histogram(colour_bins(seen), inside, surroundings(inside), COLOURS))
        depth = distance_to(signed <= 0) - distance_to(signed > 0)
        sides.append(
            {
                "bias": np.ones_like(signed),
                "carried": signed,
                "trusted": signed * motion.trust,
                "votes": motion.votes(signed),
                "colour": contrast(colours, 1e-4).take(bins),
                "depth": np.tanh(depth / 8),
                "supervoxel": painted(supervoxels, key.supervoxels.at(supervoxels), bins.shape),
            }
        )
        says.append(np.float32(weight) * (blurred(motion.trust, 3) + np.float32(0.05)))
        guesses.append(signed > 0)
    cues = {
        name: sum(say * side[name] for say, side in zip(says, sides, strict=False)) / sum(says)
        for name in sides[0]
    }
    votes = np.tanh(sum(np.float32(W[name]) * cue for name, cue in cues.items()) / 2)
    cues2 = {
        "own": votes,
        "edges": EdgeFilter(features)(votes, 0.8),
        "blur": blurred(votes, 1.2),
        "pool": painted(supervoxels, label_means(supervoxels, votes), votes.shape),
    }
    if REC is not None:
        REC.append((window, cues, cues2))
    scores = sum(np.float32(W2[name]) * cue for name, cue in cues2.items())
    return outline(scores, window, picture.rgb), overlap(*guesses) if len(keys) == 2 else 0.0
