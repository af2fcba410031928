"""A small copy of a frame, with what following a thing needs to know about each pixel."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Longs, Mask
from segcore.cues.affine import dominant_motion
from segcore.formats.frame_regions import FrameRegions
from segcore.results.exports.job import ResultFrame
from segcore.results.exports.motion import flow_between, shrink_labels, working_size

COLOUR_BINS = (16, 16, 16)
MOTION_BINS = (24, 24)
_PIXELS = 256 * 144

# What each value of Y, Cr and Cb adds to a colour's bin. Few pixels have strong chroma, so its
# bins cover only the middle of the range.
_CHROMA = np.clip((np.arange(256) - 80) // 6, 0, 15)
_PLACES = np.dstack([np.arange(256) // 16 * 256, _CHROMA * 16, _CHROMA]).astype(np.int32)


@dataclass(frozen=True)
class Thumbnail:
    """A frame at the working size."""

    frame: int
    ids: Ints
    """(N,) all of the full frame's, rising; the smallest regions may have no pixel here."""
    index: Ints
    """(H, W) places in `ids`."""
    rgb: Bytes

    @classmethod
    def of(cls, frame: ResultFrame) -> "Thumbnail":
        size = working_size((frame.labels.shape[1], frame.labels.shape[0]), _PIXELS)
        present = FrameRegions(frame.labels)
        return cls(frame.index, present.ids, shrink_labels(present.index, size), frame.rgb(size))


class Motion:
    """The flow to the view that came before, and what is left of it without the camera's part."""

    def __init__(self, flow: Floats) -> None:
        grid = _grid(*flow.shape[:2])
        self.origins: Floats = grid + flow
        points, motions = (field[::11, ::11].reshape(-1, 2) for field in (grid, flow))
        camera = dominant_motion(points, motions, np.ones(len(points), np.float32))
        dx, dy = cv2.split(flow - cv2.transform(grid, camera.T).reshape(flow.shape))
        self.speed = np.asarray(cv2.magnitude(dx, dy), np.float32)
        # The bins widen with speed, as the flow's error does.
        side = MOTION_BINS[0]
        x, y = (np.clip(3 * np.arcsinh(2 * d) + side / 2, 0, side - 1) for d in (dx, dy))
        self.bins: Longs = x.astype(np.int64) * side + y.astype(np.int64)


class View:
    """A thumbnail's regions, colour bins and motion."""

    def __init__(self, thumbnail: Thumbnail, previous: Thumbnail | None) -> None:
        self.frame, self.ids = thumbnail.frame, thumbnail.ids
        self.motion = Motion(flow_between(thumbnail.rgb, previous.rgb)) if previous else None
        places = np.asarray(cv2.LUT(cv2.cvtColor(thumbnail.rgb, cv2.COLOR_RGB2YCrCb), _PLACES))
        self.colours: Longs = (places[..., 0] + places[..., 1] + places[..., 2]).astype(np.int64)

        self._index = index = thumbnail.index
        self._runs = FrameRegions(index)
        across, down = index[:, 1:] != index[:, :-1], index[1:] != index[:-1]
        ends = [index[:, 1:][across], index[1:][down], index[:, :-1][across], index[:-1][down]]
        self._touching = np.concatenate(ends), np.concatenate(ends[2:] + ends[:2])

    def means(self, values: Floats | Doubles) -> Doubles:
        """(N,) each region's mean of (H, W) values; 0 for one without pixels."""
        runs = self._runs
        means = np.zeros(len(self.ids))
        sums = np.bincount(runs.run_places, np.add.reduceat(values.ravel(), runs.run_starts))
        means[runs.ids] = sums / runs.area
        return means

    def neighbour_means(self, values: Doubles) -> Doubles:
        """(N,) the mean of a value of its neighbours along each region's border."""
        own, other = self._touching
        lengths = np.bincount(own, minlength=len(values))
        return np.asarray(np.bincount(own, values[other], len(values)) / np.maximum(lengths, 1))

    def paint(self, values: Doubles | Mask) -> Floats:
        """(H, W) from a value for each region."""
        return values.astype(np.float32).take(self._index)

    def carry(self, values: Floats) -> Floats:
        """Bring (H, W) values from the view before along the flow."""
        assert self.motion is not None, "the first view has none before it"
        origins = self.motion.origins
        moved = cv2.remap(values, origins, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(moved, np.float32)


class Viewer:
    """Makes the views of consecutive frames, each with its motion to the one given before."""

    def __init__(self) -> None:
        self._previous: Thumbnail | None = None

    def __call__(self, thumbnail: Thumbnail) -> View:
        previous, self._previous = self._previous, thumbnail
        return View(thumbnail, previous)


@lru_cache(maxsize=2)
def _grid(height: int, width: int) -> Floats:
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
