"""Finding an object again, anywhere in the frame, after it has left or been hidden."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore.objects.cues.histograms import COLOURS, colour_bins, contrast, histogram, smoothed
from segcore.objects.cues.pixels import EdgeFilter, describe
from segcore.objects.cues.window import FrameWindow
from segcore.objects.interface import TrackerPicture

_PIXELS = 40_000
_LEAST_AREA = 0.1  # Of the object's own.
_CLEARLY, _ALIKE = 0.5, 0.7


@dataclass(frozen=True)
class Likeness:
    """What tells an object from all else that was in sight with it, look-alikes included."""

    counts: Floats
    """(*COLOURS, 2) as shares of the frame: the object's colours, and the most seen elsewhere."""

    @classmethod
    def of(cls, picture: TrackerPicture, mask: Mask) -> "Likeness":
        window, _, bins = _whole_frame(picture)
        inside = window.cover(mask)
        outside = np.asarray(1 - cv2.dilate(inside, np.ones((5, 5), np.uint8)), np.float32)
        areas = np.array([inside.mean(), outside.mean()], np.float32)
        return cls(smoothed(histogram(bins, inside, outside, COLOURS)) * areas)

    def updated(self, picture: TrackerPicture, mask: Mask) -> "Likeness":
        """Given another frame in which the object is in plain sight."""
        now, counts = Likeness.of(picture, mask).counts, self.counts.copy()
        counts[..., 0] += 0.1 * (now[..., 0] - counts[..., 0])
        counts[..., 1] = np.maximum(0.9 * counts[..., 1], now[..., 1])
        return replace(self, counts=counts)

    def find(self, picture: TrackerPicture) -> Mask | None:
        """The largest area that has the object's mixture of colours, if nothing else had it."""
        window, features, bins = _whole_frame(picture)
        own = self.counts[..., 0]
        area = float(own.sum())
        telling = contrast(self.counts, 1e-4 * area + 1e-12).take(bins)
        scores = EdgeFilter(features)(telling, 0.8) - np.float32(0.2)
        _, pieces, stats, _ = cv2.connectedComponentsWithStats((scores > 0).view(np.uint8))
        areas = np.asarray(stats[1:, cv2.CC_STAT_AREA])
        for place in np.argsort(-areas)[:3]:
            piece = pieces == place + 1
            if areas[place] < _LEAST_AREA * area * piece.size or telling[piece].mean() < _CLEARLY:
                continue
            weights = piece.astype(np.float32)
            found = smoothed(histogram(bins, weights, weights, COLOURS))[..., 0]
            if np.sqrt(found * own / area).sum() > _ALIKE:  # Bhattacharyya's coefficient.
                return window.paste(2 * weights - 1, picture.size)
        return None


def _whole_frame(picture: TrackerPicture) -> tuple[FrameWindow, Floats, Ints]:
    window = FrameWindow.around((0, 0, *picture.size), 0, picture.size, _PIXELS)
    features = describe(window.crop(picture.rgb))
    return window, features, colour_bins(features)
