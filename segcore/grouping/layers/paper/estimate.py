"""The joint estimate of one frame's three fields (section 3.1)."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints
from segcore.grouping.layers.fields import edge_distances
from segcore.grouping.layers.paper.icm import (
    Frames,
    clique_sums,
    layer_sweep,
    motion_sweep,
    segment_sweep,
)
from segcore.grouping.layers.paper.start import intensity_costs, segment_means
from segcore.params.layers import Joint


@dataclass(frozen=True)
class Fields:
    motion: Floats
    """(H, W, 2) d"""
    segments: Ints
    """(H, W) s"""
    layers: Ints
    """(H, W) z"""


def term_totals(frames: Frames, fields: Fields, params: Joint) -> Doubles:
    """The five sums of eq. 15, without their weights."""
    means = segment_means(frames.now, fields.segments, params.levels)
    distances = edge_distances(fields.segments, params.radius)
    cliques = clique_sums(
        fields.motion, fields.segments, fields.layers, distances, params.edge_pull, params.radius
    )
    pixels = frames.differences(fields.motion), np.square(frames.now - means[fields.segments])
    return np.array([*(costs.sum(dtype=np.float64) for costs in pixels), *cliques])


def equalised_weights(frames: Frames, fields: Fields, params: Joint) -> list[float]:
    """λ1 to λ4: those that are given, and otherwise such that each term equals the first."""
    # A perfect match, a flat frame or a single layer makes a total 0.
    first, *others = np.maximum(term_totals(frames, fields, params), 1e-3 * frames.now.size)
    given = (
        params.intensity,
        params.segment_smoothness,
        params.motion_smoothness,
        params.layer_smoothness,
    )
    return [weight or float(first / total) for weight, total in zip(given, others, strict=True)]


def alternate(frames: Frames, fields: Fields, params: Joint) -> Fields:
    """Update motion and segments given the layers (eq. 18), then the layers (eq. 19), in turn."""
    intensity, apart, rough, cut = equalised_weights(frames, fields, params)
    motion, segments, layers = fields.motion, fields.segments, fields.layers
    radius, alpha = params.radius, params.edge_pull
    distances = edge_distances(segments, radius)
    for _ in range(params.iterations):
        motion = motion_sweep(frames, motion, layers, rough, radius)
        costs = np.float32(intensity) * intensity_costs(frames.now, segments, params.levels)
        segments = segment_sweep(costs, segments, layers, distances, apart, cut * alpha, radius)
        distances, before = edge_distances(segments, radius), layers
        layers = layer_sweep(motion, layers, distances, rough, cut, alpha, radius)
        if np.array_equal(before, layers):
            break
    return Fields(motion, segments, layers)
