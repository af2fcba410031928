"""The unary terms of eq. 4, and with them each pixel's few cheapest labels."""

import math

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.lanes import (
    LANES,
    Lanes,
    absolute,
    filled,
    load,
    maximum,
    minimum,
    rough_log,
    store,
    take,
    where,
)
from segcore.cues.matching import HIDDEN
from segcore.cues.planes import MARGIN, with_margins
from segcore.params.regions import Energy
from segcore.supervoxels.appearance import WORST_COLOUR
from segcore.supervoxels.diffusion import FAINT, Prior

NO_CANDIDATE = 1e9
"""The cost of a slot that no label fills."""


def unaries(
    prior: Prior,
    gaussians: Floats,
    surprise: Floats,
    motions: Floats,
    planes: tuple[Floats, Floats],
    textons: Bytes,
    weights: Energy,
    novelty: float,
) -> tuple[Ints, Floats]:
    """Weigh colour, texture, prior (eq. 13) and motion for each label wherever its prior reaches.

    `gaussians` and `surprise` are the N labels' models, and `motions` lead from the first of the
    Lab `planes` to the second, whose (H, W) `textons` are given. Where no colour fits, label N is
    offered at the colour cost `novelty`. Returns (K, H, W) candidates, the cheapest first and -1
    for none, and their costs above the first's.
    """
    shape = (weights.candidates, *planes[1].shape[1:])
    candidates, costs = np.full(shape, -1, np.float32), np.full(shape, NO_CANDIDATE, np.float32)
    bests = np.empty((2, *shape[1:]), np.float32)  # The highest density, and the best colour fit.
    bests[0], bests[1] = FAINT, NO_CANDIDATE
    scales = np.array([weights.colour, weights.texture, weights.prior, weights.motion], np.float32)
    models = gaussians, surprise, motions
    ranking = candidates, costs, bests
    _weigh(prior.strips, prior.densities, *models, *planes, with_margins(textons), scales, *ranking)
    labels, above = _conclude(scales, len(motions), novelty, *ranking)
    for label, y, x in prior.bound:
        labels[:, y : y + 2, x : x + 2], above[1:, y : y + 2, x : x + 2] = -1, NO_CANDIDATE
        labels[0, y : y + 2, x : x + 2] = label
    return labels, above


@kernel
def _weigh(
    strips: Ints,
    densities: Floats,
    gaussians: Floats,
    surprise: Floats,
    motions: Floats,
    before: Floats,
    now: Floats,
    textons: Bytes,
    scales: Floats,
    candidates: Floats,
    costs: Floats,
    bests: Floats,
) -> None:
    height, stride = now.shape[1:]
    plane = height * stride
    for t in range(len(strips)):
        label, y, x = np.uint32(strips[t, 0]), strips[t, 1], strips[t, 2] + MARGIN
        at, density = y * stride + x, load(densities, t * LANES)
        lab = load(now, at), load(now, plane + at), load(now, 2 * plane + at)
        colour = filled(WORST_COLOUR)
        for k in range(gaussians.shape[1]):
            cost = filled(gaussians[label, k, 0])
            for c in range(3):
                gap = lab[c] - gaussians[label, k, 1 + c]
                cost += gap * gap * gaussians[label, k, 4 + c]
            colour = minimum(colour, cost)
        cost = scales[0] * colour - scales[2] * rough_log(density)
        if scales[1]:
            cost += scales[1] * take(surprise, label * surprise.shape[1], load(textons, at))
        if scales[3]:
            u = min(max(x - motions[label, 0], 0), stride - LANES - 1)
            v = min(max(y - motions[label, 1], 0), height - 1)
            across, down = np.float32(u - math.floor(u)), np.float32(v - math.floor(v))
            source, below = int(v) * stride + int(u), stride * (v < height - 1)
            misfit = filled(0)
            for c in range(3):
                upper, lower = load(before, source), load(before, source + below)
                upper += across * (load(before, source + 1) - upper)
                lower += across * (load(before, source + below + 1) - lower)
                misfit += absolute(upper + down * (lower - upper) - lab[c])
                source += plane
            cost += scales[3] * np.float32(1 / HIDDEN) * minimum(misfit, HIDDEN)
        offered = density > FAINT
        store(bests, at, maximum(load(bests, at), density))
        fit = load(bests, plane + at)
        store(bests, plane + at, where(offered, minimum(fit, colour), fit))
        _insert(filled(label), where(offered, cost, NO_CANDIDATE), at, candidates, costs)


@kernel
def _insert(label: Lanes, cost: Lanes, at: int, candidates: Floats, costs: Floats) -> None:
    for slot in range(at, costs.size, costs.shape[1] * costs.shape[2]):
        held, held_cost = load(candidates, slot), load(costs, slot)
        cheaper = cost < held_cost
        store(candidates, slot, where(cheaper, label, held))
        store(costs, slot, minimum(cost, held_cost))
        label, cost = where(cheaper, held, label), maximum(cost, held_cost)


@kernel
def _conclude(
    scales: Floats,
    unexplained: int,
    novelty: float,
    candidates: Floats,
    costs: Floats,
    bests: Floats,
) -> tuple[Ints, Floats]:
    slots, height, stride = costs.shape
    width, plane = stride - 2 * MARGIN, height * stride
    # A row's last strip runs over into the next row, which is written after it.
    labels = np.empty(slots * height * width + LANES, np.int32)
    above = np.empty(len(labels), np.float32)
    for slot in range(slots):
        for y in range(height):
            for x in range(0, width, LANES):
                at, out = y * stride + MARGIN + x, (slot * height + y) * width + x
                if slot == 0:  # Something new is as likely here as the likeliest label.
                    cost = scales[0] * np.float32(novelty) - scales[2] * rough_log(load(bests, at))
                    cost = where(load(bests, plane + at) > 0.7 * novelty, cost, NO_CANDIDATE)
                    _insert(filled(unexplained), cost, at, candidates, costs)
                store(labels, out, load(candidates, slot * plane + at))
                store(above, out, load(costs, slot * plane + at) - load(costs, at))
    shape = slots, height, width
    return labels[:-LANES].reshape(shape), above[:-LANES].reshape(shape)
