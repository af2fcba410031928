"""One id for regions that do not touch: a thing that returns, or shows on both sides of another."""

import math

import numpy as np

from segcore._util.arrays import Floats, Ints, Longs
from segcore._util.graph import Graph, compact
from segcore._util.kernels import kernel
from segcore.supervoxels.evidence import (
    COLOURS,
    LENGTH,
    PERIODS,
    PLACE,
    SALIENCE,
    TEXTONS,
    VOLUME,
    by_period,
)

_LONGEST_ABSENCE = 4  # Periods.
_REACH = 0.15  # Between two outlines, in units of the square root of the frame's area.
_TRAVEL = 0.25  # Added for each period that a moving thing is out of sight.
_PATCH = 0.3  # Most area, against the other's, of a region that is linked while both are in view.


def link_apart(graph: Graph, tolerance: float) -> tuple[Ints, int]:
    """Group regions that look and move alike within `tolerance`, and are near in space and time.

    Two of like size that are in view together stay two things. Returns each one's group, and the
    number of groups.
    """
    groups, count = np.arange(len(graph.nodes), dtype=np.int32), len(graph.nodes)
    for _ in range(3):
        volumes = graph.nodes[:, VOLUME] + np.float32(1e-12)
        shares = graph.nodes[:, :PERIODS] / volumes[:, None]
        timed = by_period(graph.nodes)
        # Joining neighbours would undo the count that merging has met.
        touching = graph.pairs[graph.links[:, LENGTH] > 0.05 * np.sqrt(volumes[graph.pairs].min(1))]
        partners = _partners(
            np.argsort(-volumes, kind="stable"),
            np.sqrt(shares[:, COLOURS:TEXTONS] / 3),
            np.sqrt(shares[:, TEXTONS:]),
            shares[:, SALIENCE].copy(),
            timed[..., 0].copy(),
            timed[..., PLACE:] / (timed[..., :1] + np.float32(1e-12)),
            np.sort(touching.astype(np.int64) @ np.array([count, 1])),
            tolerance,
        )
        joined, count = compact(partners)
        groups, graph = joined[groups], graph.contracted(joined, count)
    return groups, count


@kernel
def _distance(p: Floats, q: Floats) -> float:
    common = np.float32(0)
    for c in range(len(p)):
        common += p[c] * q[c]
    return math.sqrt(max(1 - float(common), 0))


@kernel
def _partners(
    largest_first: Longs,
    colours: Floats,
    textons: Floats,
    salience: Floats,
    volumes: Floats,
    places: Floats,
    touching: Longs,
    tolerance: float,
) -> Ints:
    count, periods = volumes.shape
    partners = np.arange(count, dtype=np.int32)
    for rank, small in enumerate(largest_first):
        best, peak = tolerance, volumes[small].argmax()
        for large in largest_first[:rank]:
            distance = abs(salience[small] - salience[large])
            if distance >= best or partners[large] != large:
                continue
            distance += _distance(colours[small], colours[large])
            if distance >= best:
                continue
            distance += 0.3 * _distance(textons[small], textons[large])
            key = min(small, large) * count + max(small, large)
            found = np.searchsorted(touching, key)
            if distance >= best or (found < len(touching) and touching[found] == key):
                continue
            beside, usual = volumes[large, peak], volumes[large].max()
            if beside > 0.7 * usual and volumes[small, peak] > _PATCH * beside:
                continue
            for p in range(periods):
                for q in range(
                    max(p - _LONGEST_ABSENCE, 0), min(p + _LONGEST_ABSENCE + 1, periods)
                ):
                    if volumes[small, p] > 0 and volumes[large, q] > 0:
                        gap = np.hypot(
                            places[small, p, 0] - places[large, q, 0],
                            places[small, p, 1] - places[large, q, 1],
                        )
                        # A period is eight frames, so this is about the two radii.
                        gap -= 0.25 * (np.sqrt(volumes[small, p]) + np.sqrt(volumes[large, q]))
                        if gap < _REACH + _TRAVEL * abs(p - q) * salience[small]:
                            best, partners[small] = distance, large
    return partners
