"""Alpha that holds still: each pixel agrees with the same spot in the frames round it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Longs
from segcore._util.kernels import kernel
from segcore._util.sizes import working_size
from segcore.cues.flow import dense_flow
from segcore.objects.matting.trimap import edge_scale, outline, window_round
from segcore.params.regions import Flow

_FLOW = Flow(algorithm="dis", level=0, stride=6, refinements=0)
_FLOW_PIXELS = 144 * 108
_REACH = 5  # Pixels from the edge within which alpha may change.
_TOLERANCE = 14.0  # A spot whose colour differs by this much has about a third of a vote.


class Matted(NamedTuple):
    """A frame's (H, W, 3) picture and its (H, W) alpha."""

    rgb: Bytes
    alpha: Bytes


def steady_alpha(frame: Matted, others: Sequence[Matted]) -> Bytes:
    """Follow the flow into other frames of the shot, and take a mean that ignores outliers."""
    edge = outline(frame.alpha)
    others = [other for other in others if other.alpha.any() and not other.alpha.all()]
    if not (others and edge.any()):
        return frame.alpha
    scale = edge_scale(edge.shape)
    window = window_round(edge, round(32 * scale))
    reach = np.ones((2 * round(_REACH * scale) + 1,) * 2, np.uint8)
    rows, columns = np.nonzero(cv2.dilate(edge[window], reach))
    size = edge[window].shape[::-1]
    small = working_size((size[0], size[1]), _FLOW_PIXELS)
    shrink = np.divide(small, size).astype(np.float32)
    picture = _shrunk(frame.rgb[window], small)
    places = np.column_stack([columns, rows]).astype(np.float32)
    inside = np.asarray((places + 0.5) * shrink - 0.5, np.float32)
    places += np.array([window[1].start, window[0].start], np.float32)
    pixels = (rows + window[0].start) * edge.shape[1] + columns + window[1].start

    votes = np.ones((len(pixels), len(others) + 1, 2), np.float32)
    votes[:, 0, 0] = frame.alpha.ravel()[pixels]
    colours = frame.rgb.reshape(-1, 3)[pixels]
    for turn, other in enumerate(others, 1):
        flow = dense_flow(picture, _shrunk(other.rgb[window], small), _FLOW)
        flow /= shrink
        rgb = np.ascontiguousarray(other.rgb)
        _vote(colours, places, inside, flow, rgb, other.alpha[..., None], turn, votes)
    alpha = frame.alpha.copy()
    _settle(votes, pixels, alpha.ravel())
    return alpha


def _shrunk(rgb: Bytes, size: tuple[int, int]) -> Bytes:
    """Interpolating to twice the size, then halving, is far quicker than one area average."""
    twice = cv2.resize(rgb, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(twice, size, interpolation=cv2.INTER_AREA), np.uint8)


@kernel
def _at(image: Bytes | Floats, x: float, y: float, channel: int) -> float:
    """Bilinear, with the border repeated."""
    height, width = image.shape[:2]
    x, y = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
    left, top = np.uint32(x), np.uint32(y)
    right, bottom = np.uint32(min(x + 1, width - 1)), np.uint32(min(y + 1, height - 1))
    u, v = x - left, y - top
    upper = (1 - u) * image[top, left, channel] + u * image[top, right, channel]
    lower = (1 - u) * image[bottom, left, channel] + u * image[bottom, right, channel]
    return float((1 - v) * upper + v * lower)


@kernel
def _vote(
    colours: Bytes,
    places: Floats,
    inside: Floats,
    flow: Floats,
    rgb: Bytes,
    alpha: Bytes,
    turn: int,
    votes: Floats,
) -> None:
    """Another frame's alpha at each pixel's spot, and a weight for how alike the colours are."""
    for n in range(len(colours)):
        x = places[n, 0] + _at(flow, inside[n, 0], inside[n, 1], 0)
        y = places[n, 1] + _at(flow, inside[n, 0], inside[n, 1], 1)
        miss = 0.0
        for channel in range(3):
            miss += (_at(rgb, x, y, channel) - colours[n, channel]) ** 2
        votes[n, turn, 0] = _at(alpha, x, y, 0)
        votes[n, turn, 1] = 1 / (1 + 0.75 * miss / _TOLERANCE**2) ** 2


@kernel
def _settle(votes: Floats, pixels: Longs, alpha: Bytes) -> None:
    """Each vote counts by its weight and by the weight of the votes that agree with it."""
    for n, pixel in enumerate(pixels):
        total = mass = 0.0
        for i in range(votes.shape[1]):
            support = 0.0
            for j in range(votes.shape[1]):
                support += votes[n, j, 1] * (1 - abs(votes[n, i, 0] - votes[n, j, 0]) / 255)
            weight = votes[n, i, 1] * support**3
            total += weight * votes[n, i, 0]
            mass += weight
        mean = total / mass
        alpha[pixel] = 0 if mean < 4 else 255 if mean > 251 else round(mean)
