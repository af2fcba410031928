"""Texture coordinates that stick to each region, and are renewed before they stretch too far."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore.results.styles.finding import found_again
from segcore.results.styles.following import StepBack, completed, nearest, registered
from segcore.results.styles.maps import followed, stretched_shares
from segcore.results.styles.rasters import stays_inside, warped
from segcore.results.styles.small_frame import SmallFrame

_REGISTER_EVERY = 4
_REFERENCES = 4  # Of the frames that coordinates date from, those of the most pixels are kept.
_STRETCHED_SHARE = 0.18
_FURTHEST = 1000


@dataclass(frozen=True)
class Coordinates:
    """For each pixel of a small frame, where its surface lay when its region was last renewed."""

    offsets: Floats
    """(h, w, 2) the (dx, dy) to that place."""
    origins: Ints
    """(h, w) the number of that frame. It is the same throughout a region."""
    frames: Ints
    """(K,) the frames that are kept for taking out drift."""
    references: Bytes
    """(K, h, w, 3) their pictures, that of the most pixels first."""
    labels: Ints
    """(K, h, w) their labels."""

    @classmethod
    def fresh(cls, frame: int, now: SmallFrame) -> Self:
        offsets = np.zeros((*now.labels.shape, 2), np.float32)
        return cls(
            offsets,
            np.full_like(now.labels, frame),
            np.array([frame], np.int32),
            now.rgb[None],
            now.labels[None],
        )

    def planes(self) -> Floats:
        """(h, w, 3) offsets and origins."""
        return np.asarray(cv2.merge([self.offsets, self.origins.astype(np.float32)]), np.float32)

    def advanced(self, frame: int, step: StepBack, max_stretch: float) -> Self:
        """The coordinates of the next frame."""
        now, flow, known = step
        index, count = now.regions.index, len(now.regions.ids)
        inherited = nearest(self.origins, flow)
        origins = _commonest(inherited, np.where(known, 1, 1e-3), index, count)
        known = known & (inherited == origins[index])
        offsets, rigid, models = completed(followed(self.offsets, flow), known, now)
        if frame % _REGISTER_EVERY == 0:
            offsets = registered(offsets, rigid, now, partial(self._expected, now, origins[index]))
            main = SmallFrame(self.references[0], self.labels[0])
            offsets = found_again(offsets, models, known, now, main, origins == self.frames[0])

        renewed = stretched_shares(offsets, index, count, max_stretch**0.9) > _STRETCHED_SHARE
        renewed |= (now.shares(known) < 0.05) | (np.abs(models[:, 2]).max(axis=1) > _FURTHEST)
        if not renewed.any():
            return type(self)(offsets, origins[index], self.frames, self.references, self.labels)
        offsets[renewed[index]], origins[renewed] = 0, frame
        frames = np.append(self.frames, np.int32(frame))
        areas = (frames[:, None] == origins) @ now.regions.area
        kept = np.argsort(-areas, kind="stable")[: min(_REFERENCES, np.count_nonzero(areas))]
        references = np.concatenate([self.references, now.rgb[None]])[kept]
        labels = np.concatenate([self.labels, now.labels[None]])[kept]
        return type(self)(offsets, origins[index], frames[kept], references, labels)

    def _expected(self, now: SmallFrame, origins: Ints, offsets: Floats) -> Bytes:
        """The frame as its coordinates find it in the references; as it is, where there is none."""
        expected, inside = now.rgb.copy(), stays_inside(offsets)
        for frame, reference in zip(self.frames, self.references, strict=True):
            shown = warped(reference, offsets)
            cv2.copyTo(shown, (inside & (origins == frame)).view(np.uint8), expected)
        return expected


def _commonest(values: Ints, weights: Floats, index: Ints, count: int) -> Ints:
    """(count,) the value that has the most weight in each region of an (h, w) index."""
    flat, places = values.ravel(), index.ravel()
    starts = np.flatnonzero(np.append(True, (flat[1:] != flat[:-1]) | (places[1:] != places[:-1])))
    distinct, which = np.unique(flat[starts], return_inverse=True)
    votes = np.zeros((count, len(distinct)))
    np.add.at(votes, (places[starts], which), np.add.reduceat(weights.ravel(), starts))
    return np.asarray(distinct[votes.argmax(axis=1)], np.int32)
