"""Mean-shift segmentation (Comaniciu and Meer) in the joint space of position and L*u*v* colour."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore._util.kernels import kernel

_MAX_STEPS = 20
_SETTLED = 0.01
"""A search ends when the square of its step, in bandwidths, is under this."""
_RANKS = 65535
_OUTSIDE = 1e4
"""A colour beyond any bandwidth, for the margin round the frame."""


def mean_shift_regions(rgb: Bytes, spatial: float, colour: float, min_area: int) -> Ints:
    """Split an (H, W, 3) RGB frame into 4-connected regions, with (H, W) ids from 0.

    `spatial` (hs, in pixels) and `colour` (hr, in L*u*v* units) are the radii of the flat kernel.
    Neighbours join while the means of their modes are within hr / 2: joining any two modes within
    hr would chain along each gradient. A region under `min_area` pixels then joins the neighbour
    nearest in colour.
    """
    if rgb.shape[2:] != (3,) or spatial <= 0 or colour <= 0:
        raise ValueError(
            f"need rgb (H, W, 3) and positive bandwidths; got {rgb.shape}, {spatial}, {colour}"
        )
    luv = cast(Floats, cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Luv))
    modes = colour_modes(luv, float(spatial), float(colour)).reshape(-1, 3)

    parent = np.arange(len(modes), dtype=np.int32)
    pixels = parent.reshape(rgb.shape[:2])
    first = np.concatenate([pixels[:, :-1].ravel(), pixels[:-1].ravel()])
    second = np.concatenate([pixels[:, 1:].ravel(), pixels[1:].ravel()])
    means, areas = modes.astype(np.float64), np.ones(len(modes), np.int32)
    # Gentlest links first. Ranks of two bytes let numpy sort by radix.
    ranks = np.empty(len(first), np.uint16)
    _rank_links(first, second, means, _RANKS / colour, ranks)
    order = np.argsort(ranks, kind="stable")
    first, second = first[order], second[order]
    links = _join_similar(first, second, parent, means, areas, colour / 2)
    _absorb_small(first[:links], second[:links], parent, means, areas, min_area)
    return _number(parent).reshape(rgb.shape[:2])


def colour_modes(luv: Floats, spatial: float, colour: float) -> Floats:
    """The (H, W, 3) colour of the density's mode that each pixel of `luv` climbs to."""
    radius = int(spatial + 0.5)
    side = 2 * radius + 1
    margins = [(0, 0), (radius, radius), (radius, radius)]
    planes = np.pad(luv.transpose(2, 0, 1), margins, constant_values=_OUTSIDE)
    # Each row gets its own copy of the band round it, column after column. Any window is then one
    # run of memory, which the compiler vectorises; rows of 13 pixels are too short for that.
    bands = np.lib.stride_tricks.sliding_window_view(planes, side, axis=1)
    offsets = np.indices((side, side), np.float32).reshape(2, -1) - radius
    modes = np.empty_like(luv)
    _climb(
        luv, np.ascontiguousarray(bands).reshape(3, len(luv), -1), offsets, spatial, colour, modes
    )
    return modes


@kernel
def _climb(
    luv: Floats, bands: Floats, offsets: Floats, spatial: float, colour: float, modes: Floats
) -> None:
    size = offsets.shape[1]
    side = int(np.sqrt(size) + 0.5)
    reach, tolerance = np.float32(spatial**2), np.float32(colour**2)
    for y, x in np.ndindex(luv.shape[:2]):
        at_x, at_y = np.float32(x), np.float32(y)
        at_l, at_u, at_v = luv[y, x, 0], luv[y, x, 1], luv[y, x, 2]
        for _ in range(_MAX_STEPS):
            row, column = int(at_y + 0.5), int(at_x + 0.5)
            off_x, off_y = np.float32(column) - at_x, np.float32(row) - at_y
            start = column * side
            ls, us, vs = bands[0, row, start:], bands[1, row, start:], bands[2, row, start:]
            count = sum_x = sum_y = sum_l = sum_u = sum_v = np.float32(0)
            for k in range(size):
                dx, dy = offsets[0, k] + off_x, offsets[1, k] + off_y
                dl, du, dv = ls[k] - at_l, us[k] - at_u, vs[k] - at_v
                near = (dx * dx + dy * dy <= reach) & (dl * dl + du * du + dv * dv <= tolerance)
                weight = np.float32(near)
                count += weight
                sum_x += weight * dx
                sum_y += weight * dy
                sum_l += weight * dl
                sum_u += weight * du
                sum_v += weight * dv
            if count == 0:
                break
            at_x, at_y = at_x + sum_x / count, at_y + sum_y / count
            at_l, at_u, at_v = at_l + sum_l / count, at_u + sum_u / count, at_v + sum_v / count
            step = (sum_x**2 + sum_y**2) / reach + (sum_l**2 + sum_u**2 + sum_v**2) / tolerance
            if step < _SETTLED * count**2:
                break
        modes[y, x, 0], modes[y, x, 1], modes[y, x, 2] = at_l, at_u, at_v


@kernel
def _rank_links(
    first: Ints, second: Ints, means: Doubles, scale: float, ranks: NDArray[np.uint16]
) -> None:
    for k in range(len(first)):
        ranks[k] = min(_RANKS, int(scale * _distance(means, first[k], second[k])))


@kernel
def _join_similar(
    first: Ints, second: Ints, parent: Ints, means: Doubles, areas: Ints, limit: float
) -> int:
    """Join neighbours within `limit`. Returns how many links remain, now at the front."""
    links, before = len(first), -1
    while links != before:
        before, links = links, 0
        for k in range(before):
            a, b = _root(parent, first[k]), _root(parent, second[k])
            if a == b:
                continue
            if _distance(means, a, b) < limit:
                _join(parent, means, areas, a, b)
            else:
                first[links], second[links] = a, b
                links += 1
    return links


@kernel
def _absorb_small(
    first: Ints, second: Ints, parent: Ints, means: Doubles, areas: Ints, min_area: int
) -> None:
    nearest = np.empty_like(parent)
    gaps = np.empty(len(parent))
    joined = True
    while joined:
        joined = False
        gaps[:] = np.inf
        for k in range(len(first)):
            a, b = _root(parent, first[k]), _root(parent, second[k])
            if a == b:
                continue
            for small, other in ((a, b), (b, a)):
                if areas[small] < min_area and _distance(means, a, b) < gaps[small]:
                    gaps[small], nearest[small] = _distance(means, a, b), other
        for region in np.flatnonzero(gaps < np.inf):
            a, b = _root(parent, int(region)), _root(parent, nearest[region])
            if a != b and areas[a] < min_area:
                _join(parent, means, areas, a, b)
                joined = True


@kernel
def _number(parent: Ints) -> Ints:
    """Ids from 0 in reading order. A root is its region's first pixel, so it is met first."""
    ids = np.empty_like(parent)
    count = 0
    for pixel in range(len(parent)):
        if parent[pixel] == pixel:
            ids[pixel] = count
            count += 1
        else:
            ids[pixel] = ids[parent[pixel]]
    return ids


@kernel
def _root(parent: Ints, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _join(parent: Ints, means: Doubles, areas: Ints, a: int, b: int) -> None:
    kept, gone = min(a, b), max(a, b)
    parent[gone] = kept
    areas[kept] += areas[gone]
    for c in range(3):
        means[kept, c] += (means[gone, c] - means[kept, c]) * areas[gone] / areas[kept]


@kernel
def _distance(means: Doubles, a: int, b: int) -> float:
    squared = 0.0
    for c in range(3):
        squared += (means[a, c] - means[b, c]) ** 2
    return float(np.sqrt(squared))
