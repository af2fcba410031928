"""The object in a frame that lies between two key frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segcore._util.arrays import Doubles, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.histograms import (
    COLOURS,
    colour_bins,
    contrast,
    histogram,
    smoothed,
    surroundings,
)
from segcore.objects.cues.motion import WindowMotion
from segcore.objects.cues.pixels import (
    EdgeFilter,
    blurred,
    describe,
    distance_to,
    snapped_mask,
    weighed,
)
from segcore.objects.cues.shares import Shares, label_means, per_pixel
from segcore.objects.cues.window import FrameWindow, bounding_box, centre_of, overlap
from segcore.objects.interface import TrackerPicture

_PIXELS = 90_000


@dataclass(frozen=True)
class KeyFrame:
    """A frame whose mask the model, or a prompt, has given."""

    picture: TrackerPicture
    mask: Mask

    @cached_property
    def centre(self) -> Doubles:
        return centre_of(self.mask)

    @cached_property
    def supervoxels(self) -> Shares:
        return Shares.in_frame(self.picture.finest_labels, self.mask)


def between(
    picture: TrackerPicture, first: KeyFrame, second: KeyFrame, share: float
) -> tuple[Mask, float]:
    """The mask at a `share` of the way, and how far the two keys agree on it, from 0 to 1."""
    keys = [(key, near) for key, near in ((first, 1 - share), (second, share)) if key.mask.any()]
    if not keys:
        return first.mask, 1.0
    # Each key is seen through a window that moves with the object, which leaves the flow little.
    centre = np.average([key.centre for key, _ in keys], 0, [near for _, near in keys])
    boxes = np.array([bounding_box(key.mask) for key, _ in keys], float)
    boxes[:, :2] += [centre - key.centre for key, _ in keys]
    low, high = boxes[:, :2].min(0), (boxes[:, :2] + boxes[:, 2:]).max(0)
    left, top, width, height = (round(value) for value in (*low, *(high - low)))
    margin = max(0.2 * np.sqrt(width * height), 20)
    window = FrameWindow.around((left, top, width, height), margin, picture.size, _PIXELS, 1.5)
    features = describe(window.crop(picture.rgb))
    bins = colour_bins(features)
    supervoxels = FrameRegions(window.ids(picture.finest_labels, picture.size))

    odds, says, guesses = [], [], []
    for key, near in keys:
        there = window.moved(key.centre - centre, picture.size)
        seen, inside = describe(there.crop(key.picture.rgb)), there.cover(key.mask)
        motion = WindowMotion(features, seen)
        signed = 2 * motion.carry(inside) - 1
        colours = smoothed(histogram(colour_bins(seen), inside, surroundings(inside), COLOURS))
        cues = [
            (1.6, signed * motion.trust),
            (1.6, motion.votes(signed)),
            (1.1, np.tanh((distance_to(signed <= 0) - distance_to(signed > 0)) / 8)),
            (1.0, contrast(colours, 1e-4).take(bins)),
            (0.6, per_pixel(supervoxels, key.supervoxels.at(supervoxels), bins.shape)),
        ]
        odds.append(weighed(-0.1, cues))
        says.append(near * (blurred(motion.trust, 3) + 0.05))
        guesses.append(signed > 0)
    votes = np.tanh(np.average(odds, 0, says) / 2)
    shared = per_pixel(supervoxels, label_means(supervoxels, votes), votes.shape)
    pools = [(2.2, EdgeFilter(features)(votes, 0.8)), (1.6, blurred(votes, 1.2)), (0.3, shared)]
    agreement = overlap(*guesses) if len(keys) == 2 else 0.0
    return snapped_mask(weighed(0, pools), window, picture.rgb), agreement
