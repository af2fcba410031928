"""The colour that each region of a frame is filled with."""

from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
from segcore._util.kernels import kernel
from segcore.formats.frame_regions import FrameRegions, find
from segcore.results.styles.rasters import packed, ramp, unpacked


class SteadyColours:
    """Means over the last few frames: noise and moving edges average out, changing light shows."""

    def __init__(self, frames: int) -> None:
        self._frames = frames
        self._past: list[tuple[int, Ints, Doubles]] = []

    def update(self, frame: int, present: FrameRegions, rgb: Bytes) -> Bytes:
        """Take in a later frame, and give (N, 3) colours for its regions."""
        area = present.area[:, None]
        self._past = [past for past in self._past if past[0] > frame - self._frames]
        self._past.append((frame, present.ids, np.hstack([present.mean_colours(rgb) * area, area])))
        total = np.zeros((len(area), 4))
        for _, ids, sums in self._past:
            known, places = find(ids, present.ids)
            total[known] += sums[places]
        return np.asarray(np.rint(total[:, :3] / total[:, 3:]), np.uint8)


def distinct_colours(ids: Ints) -> Bytes:
    """(N, 3) colours that depend on the id alone, far apart for ids that are close."""
    # Multiples of these fill a cube more evenly than random points do (Roberts' R3 sequence).
    hue, lightness, chroma = (ids[:, None] * 1.2207440846 ** -np.arange(1.0, 4.0) % 1).T
    ab = (22 + 26 * chroma) * np.exp(2j * np.pi * hue)
    return from_lab(np.stack([46 + 42 * lightness, ab.real, ab.imag], axis=1))


def vivid(colours: Bytes) -> Bytes:
    """Give (N, 3) means back the contrast and saturation that averaging took out of them.

    Greys and ruddy skin gain little saturation, or walls would take a tint and faces look sunburnt.
    """
    lab = to_lab(colours)
    chroma = np.hypot(lab[:, 1], lab[:, 2])
    spared = np.maximum(ramp(chroma, 14, 4), 0.8 * skin_likeness(lab) * ramp(chroma, 14, 25))
    lab[:, 1:] *= 1 + (0.45 * np.exp(-((chroma / 45) ** 2)) * (1 - spared))[:, None]
    lab[:, 0] += 5 * np.sin(np.pi * lab[:, 0] / 100)
    return from_lab(lab)


def skin_likeness(lab: Floats) -> Floats:
    """From 0 to 1 for (..., 3) CIELAB. Skin of any lightness is a muted red, orange or brown."""
    a, b = lab[..., 1], lab[..., 2]
    hue, chroma = np.degrees(np.arctan2(b, a)), np.hypot(a, b)
    return ramp(np.abs(hue - 40), 45, 28) * ramp(chroma, 5, 10) * ramp(chroma, 48, 38)


def vivid_picture(rgb: Bytes) -> Bytes:
    """`vivid` for a whole (H, W, 3) picture, through a table of 64 levels a channel."""
    graded = np.empty(rgb.size // 3, np.int32)
    _look_up(rgb.ravel(), _vivid_table(), graded)
    return unpacked(graded, rgb.shape)


@cache
def _vivid_table() -> Ints:
    levels = np.indices((64, 64, 64), np.uint8).reshape(3, -1).T
    return packed(vivid(levels * np.uint8(4) + np.uint8(2)))


@kernel
def _look_up(rgb: Bytes, table: Ints, graded: Ints) -> None:
    for pixel in range(len(graded)):
        red, green, blue = rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]
        graded[pixel] = (red >> 2 << 12) + (green >> 2 << 6) + (blue >> 2)
    for pixel in range(len(graded)):
        graded[pixel] = table[np.uint32(graded[pixel])]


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

    def laid_over(self, ids: Ints, palette: Bytes) -> Bytes:
        """A copy of the palette with these colours in it, and black for transparent pixels."""
        palette = palette.copy()
        self.paint(ids, palette)
        palette[ids == 0] = 0
        return palette
