"""The colour that each region of a frame is filled with."""

from collections.abc import Mapping

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
from segcore.formats.frame_regions import FrameRegions, find

_MEMORY_SECONDS = 0.5


class SteadyColours:
    """Means over the recent past: noise and moving edges average out, a change of light shows."""

    def __init__(self) -> None:
        self._ids: Ints = np.empty(0, np.int32)
        self._sums: Doubles = np.empty((0, 4))
        self._time = 0.0

    def update(self, present: FrameRegions, rgb: Bytes, time: float) -> Bytes:
        """Take in the next frame, and give (N, 3) colours for its regions."""
        area = present.area[:, None]
        sums = np.hstack([present.mean_colours(rgb) * area, area])
        known, places = find(self._ids, present.ids)
        sums[known] += self._sums[places] * np.exp(min(self._time - time, 0) / _MEMORY_SECONDS)
        self._ids, self._sums, self._time = present.ids, sums, time
        return np.asarray(np.rint(sums[:, :3] / sums[:, 3:]), np.uint8)


def distinct_colours(ids: Ints) -> Bytes:
    """(N, 3) colours that depend on the id alone, far apart for ids that are close."""
    # Multiples of these fill a cube more evenly than random points do (Roberts' R3 sequence).
    hue, lightness, chroma = (ids[:, None] * 1.2207440846 ** -np.arange(1.0, 4.0) % 1).T
    ab = (22 + 26 * chroma) * np.exp(2j * np.pi * hue)
    return from_lab(np.stack([46 + 42 * lightness, ab.real, ab.imag], axis=1))


def vivid(colours: Bytes) -> Bytes:
    """Give (N, 3) means back the contrast and saturation that averaging took out of them."""
    lab = to_lab(colours)
    chroma = np.hypot(lab[:, 1], lab[:, 2])[:, None]
    lab[:, 1:] *= 1 + 0.45 * np.exp(-((chroma / 45) ** 2))
    lab[:, 0] += 5 * np.sin(np.pi * lab[:, 0] / 100)
    return from_lab(lab)


def to_lab(colours: Bytes) -> Floats:
    """(N, 3) sRGB as CIELAB, with lightness from 0 to 100."""
    lab = cv2.cvtColor(colours[None] / np.float32(255), cv2.COLOR_RGB2Lab)[0]
    return np.asarray(lab, np.float32)


def from_lab(lab: Floats | Doubles) -> Bytes:
    """The inverse of `to_lab`, clipped to what sRGB can show."""
    rgb = cv2.cvtColor(lab[None].astype(np.float32), cv2.COLOR_Lab2RGB)[0]
    return np.asarray(np.rint(rgb * 255), np.uint8)


def parse_colour(text: str) -> Bytes:
    """The (3,) RGB of a text like "#ff8800"."""
    return np.frombuffer(bytes.fromhex(text[1:]), np.uint8)


class FixedColours:
    """Colours for some ids, to lay over those that a frame's regions would otherwise have."""

    def __init__(self, ids: Ints, colours: Bytes) -> None:
        self._ids, self._colours = ids, colours

    @classmethod
    def chosen(cls, colours: Mapping[int, str]) -> "FixedColours":
        """From a caller's "#rrggbb" by id."""
        ids = sorted(colours)
        rgb = np.array([parse_colour(colours[region]) for region in ids], np.uint8)
        return cls(np.array(ids, np.int32), rgb.reshape(-1, 3))

    def paint(self, ids: Ints, palette: Bytes) -> Mask:
        """Overwrite rows of the (N, 3) palette of `ids`, and say which."""
        found, places = find(self._ids, ids)
        palette[found] = self._colours[places]
        return found
