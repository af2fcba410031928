"""A stretch of frames as one graph, whose nodes are the supervoxels of each frame in turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from segcore._util.arrays import Floats, Ints, Longs, Mask
from segcore._util.kernels import kernel
from segcore.cues.textons import learn_codebook, nearest_textons
from segcore.grouping.layers import models
from segcore.grouping.layers.assignments import outwardness
from segcore.grouping.layers.features import FrameFeatures
from segcore.grouping.layers.potts import Potts
from segcore.params.layers import Layering

PALETTE = 64
_LIGHTNESS, _TEXTURE = 0.6, 6.0  # Weights beside chroma; shading makes lightness less telling.
_EDGE_FLOOR = 0.15  # Share of a boundary's cost that even the sharpest edge pays.
_PLAIN_COST = 4.0  # Added to that cost where there is neither contrast nor texture.
_FAINT = 1.7  # Mean gradient, in Lab units a pixel, of texture that a codec may distort.
_RIDGES = 0.02, 1.0  # On the linear and the perspective terms of a motion.
_BLUR = 0.003  # Variance that interpolation leaves in the best of matches.


@dataclass(frozen=True)
class Window:
    params: Layering
    size: tuple[int, int]
    """Width and height of a frame."""
    starts: Ints
    """(T + 1,) each frame's first node."""
    frames: Ints
    """(N,) each node's frame."""
    areas: Floats
    """(N,) as multiples of the mean."""
    weights: Floats
    """(N,) what each node's costs count for."""
    rims: Floats
    """(N,) areas, weighted by `outwardness`."""
    places: Floats
    """(N, 2) about the frame's middle, in units of the root of its area."""
    matches: Floats
    looks: Floats
    """(N, 4) colour and texture, scaled so that distances compare."""
    palette_index: Ints
    """(N,) the nearest look in the window's palette."""
    similarity: Floats
    """(PALETTE, PALETTE)"""
    graph: Potts
    frame_graphs: list[Potts]
    """Each frame's part of the graph, with its own nodes numbered from 0."""
    links: list[tuple[Ints, Floats]]
    """For each frame, (F, 2) nodes of the one before and its own, so numbered, and weights."""
    tick: Callable[[], None]
    """Called at each fit, since solving takes seconds. It may raise to cancel."""

    @classmethod
    def of(
        cls,
        features: Sequence[FrameFeatures],
        size: tuple[int, int],
        params: Layering,
        tick: Callable[[], None] = lambda: None,
    ) -> "Window":
        counts = [len(one.areas) for one in features]
        starts = np.cumsum([0, *counts], dtype=np.int32)
        mean_area = np.float32(size[0] * size[1] / np.mean(counts))
        frame_graphs = [_frame_graph(one, float(mean_area), params) for one in features]
        links = [(one.handovers, params.continuity * one.overlaps / mean_area) for one in features]
        links[0] = links[0][0][:0], links[0][1][:0]
        pairs, strengths = [], []
        for t, (frame_graph, (handovers, overlaps)) in enumerate(
            zip(frame_graphs, links, strict=True)
        ):
            pairs += [handovers + starts[[t - 1, t]], frame_graph.pairs + starts[t]]
            strengths += [overlaps, frame_graph.weights]

        areas = np.concatenate([one.areas for one in features]) / mean_area
        places = np.concatenate([one.places for one in features])
        matches = np.concatenate([one.matches for one in features])
        matches[..., [2, 4]] += _BLUR
        looks = np.concatenate([one.looks for one in features])
        # A codec's errors in faint texture are alike over an area, and add up to false layers.
        matches[..., 5] *= looks[:, 3:] ** 2 / (looks[:, 3:] ** 2 + _FAINT**2)
        looks[:, 0] *= _LIGHTNESS
        looks[:, 3] = _TEXTURE * np.log(looks[:, 3] + 0.5)
        palette = learn_codebook(looks[None, :: len(looks) // 5000 + 1], PALETTE)
        gaps = np.square(palette[:, None] - palette).sum(2)
        reach = np.sort(gaps, 1)[:, 2]
        similarity = np.exp(-3 * gaps / (reach[:, None] + reach + 4))
        return cls(
            params,
            size,
            starts,
            np.repeat(np.arange(len(features), dtype=np.int32), counts),
            areas,
            np.sqrt(areas),
            areas * outwardness(places, size),
            ((places - (np.array(size) - 1) / 2) / np.sqrt(prod(size))).astype(np.float32),
            matches,
            looks,
            nearest_textons(looks, palette).astype(np.int32),
            similarity / similarity.sum(1, keepdims=True),
            Potts.of(int(starts[-1]), np.concatenate(pairs), np.concatenate(strengths)),
            frame_graphs,
            links,
            tick,
        )

    @property
    def length(self) -> int:
        return len(self.frame_graphs)

    @property
    def prior(self) -> Floats:
        """As `models.fit` takes it."""
        return np.array([self.params.slack, self.params.slack_with_speed, *_RIDGES], np.float32)

    def nodes(self, frame: int) -> slice:
        return slice(self.starts[frame], self.starts[frame + 1])

    def by_frame(self, layers: Ints, count: int, values: Floats | None = None) -> Floats:
        """(T, count) sums of (N,) values, or else numbers of nodes, by frame and layer."""
        return binned(self.frames * count + layers, values, self.length * count).reshape(-1, count)

    def between(self, layers: Ints, count: int, values: Floats) -> Floats:
        """(T, count, count) symmetric sums of the graph's (E,) values between different layers."""
        cut = self.graph.cut(layers)
        a, b = self.graph.pairs[cut].T
        bins = (self.frames[b] * count + layers[a]) * count + layers[b]
        sums = binned(bins, values[cut], self.length * count * count).reshape(-1, count, count)
        return sums + sums.swapaxes(1, 2)

    def flows(self, layers: Ints, count: int) -> Floats:
        """(T, count, 3) how many of a layer's nodes show their motion, and its sum in x and y."""
        forward, backward = (self.matches[:, way] for way in (0, 1))
        columns = [forward[:, 5] + backward[:, 5]]
        columns += [forward[:, 5] * forward[:, c] - backward[:, 5] * backward[:, c] for c in (0, 1)]
        return np.dstack([self.by_frame(layers, count, column / 2) for column in columns])

    def sample(self, layers: Ints, count: int, most: int) -> tuple[Ints, Floats]:
        """About `most` nodes at most of each layer in each frame, and (N,) weights to suit."""
        strides = (self.by_frame(layers, count).astype(np.int32) // most + 1)[self.frames, layers]
        chosen = np.flatnonzero(np.arange(len(layers), dtype=np.int32) % strides == 0)
        return chosen.astype(np.int32), self.weights * strides.astype(np.float32)

    def fit(self, layers: Ints, count: int, prior: Floats | None = None, most: int = 150) -> Floats:
        """(T, count, 2, SIZE) motions. Where a layer shows none, it has the nearest in time."""
        self.tick()
        chosen, weights = self.sample(layers, count, most)
        groups = (self.frames * count + layers)[chosen]
        order = np.argsort(groups, kind="stable")
        starts = np.searchsorted(groups[order], np.arange(self.length * count + 1))
        prior = self.prior if prior is None else prior
        fitted = models.fit(self.places, self.matches, weights, chosen[order], starts, prior)
        shown = np.dstack([self.by_frame(layers, count, self.matches[:, way, 5]) for way in (0, 1)])
        steps = np.abs(np.arange(self.length)[:, None] - np.arange(self.length))
        closest = (steps[..., None, None] + self.length * (shown < 0.5)).argmin(1)
        fitted = np.take_along_axis(fitted.reshape(*shown.shape, -1), closest[..., None], 0)
        # A frame's own slack is a noisy estimate, so it meets its neighbours' half way.
        trust = np.minimum(shown, 20) + 1e-6
        slack = np.log(fitted[..., models.SLACK])
        usual = faded((trust * slack).sum(2), 0, 1.5) / faded(trust.sum(2), 0, 1.5)
        fitted[..., models.SLACK] = np.exp((slack + usual[..., None]) / 2)
        return fitted

    def motion_costs(self, fitted: Floats) -> Floats:
        """(N, K) for the motions that `fit` gives."""
        return models.costs(self.places, self.matches, self.frames, fitted)

    def suppleness(self, layers: Ints, count: int) -> Floats:
        """(T, count) each layer's slack, as a multiple of a rigid one's at its speed."""
        flows = self.flows(layers, count)
        speeds = np.abs(flows[..., 1:]).sum(2) / (flows[..., 0] + 1e-6)
        slack = np.sqrt(self.fit(layers, count)[:, :, 0, models.SLACK])
        return np.asarray(slack / (self.params.slack + self.params.slack_with_speed * speeds))

    def affine_maps(self, layers: Ints, count: int) -> Floats:
        """(T, count, 2, 3) each layer's best affine map of pixels to the next frame."""
        prior = np.array([self.params.slack, 0, 1e-3, 1e9], np.float32)
        fitted = self.fit(layers, count, prior, 400)[:, :, 0]
        linear = fitted[..., 2:6].reshape(-1, count, 2, 2) / np.sqrt(prod(self.size))
        shift = fitted[..., :2] - (linear * (np.array(self.size) - 1) / 2).sum(3)
        return np.concatenate([linear + np.eye(2), shift[..., None]], 3).astype(np.float32)

    def blurred(self, counts: Floats) -> Floats:
        """Share out (..., PALETTE) histograms among similar entries of the palette."""
        # Not `@`, whose threads would spin on after so small a product.
        return np.einsum("...a,ab->...b", counts, self.similarity)  # type: ignore[no-any-return]

    def background(self, layers: Ints) -> int:
        """The layer that has most of the frame's rim, given the layers of some first nodes."""
        return int(np.bincount(layers, self.rims[: len(layers)]).argmax())


def binned(bins: Ints | Longs, values: Floats | None, count: int) -> Floats:
    """Add up (N,) values, or ones, in `count` bins."""
    return np.bincount(bins, values, count).astype(np.float32)


def relative_velocities(a: Floats, b: Floats) -> tuple[Mask, Floats]:
    """From two layers' (T, 3) `flows`: the frames where both show, and a's velocity less b's."""
    both = np.minimum(a[:, 0], b[:, 0]) > 1
    return both, a[both, 1:] / a[both, :1] - b[both, 1:] / b[both, :1]


def faded(values: Floats, axis: int, scale: float) -> Floats:
    """Blur along an axis: each value adds exp(-distance / scale) of itself to every place."""
    shape = values.shape
    rows = np.ascontiguousarray(values, np.float32).reshape(prod(shape[:axis]), shape[axis], -1)
    return _fade(rows, float(np.exp(-1 / scale))).reshape(shape)


@kernel
def _fade(rows: Floats, keep: float) -> Floats:
    out = np.zeros_like(rows)
    carried, length = np.empty(rows.shape[2], np.float32), rows.shape[1]
    for row in range(len(rows)):
        for back in (False, True):
            carried[:] = 0
            for step in range(length):
                i = length - 1 - step if back else step
                for c in range(len(carried)):
                    out[row, i, c] += carried[c] + (0 if back else rows[row, i, c])
                    # The floor keeps clear of denormal numbers, which are slow.
                    carried[c] = (carried[c] + rows[row, i, c]) * keep + np.float32(1e-30)
    return out


def _frame_graph(features: FrameFeatures, mean_area: float, params: Layering) -> Potts:
    """A boundary is cheap across contrast. It is dear inside a plain area such as the sky, whose
    nodes show no motion, so that the area goes to one layer as a whole."""
    one, other = features.looks[features.borders.T]
    step = np.square(one[:, :3] - other[:, :3]).sum(1)
    texture = np.maximum(one[:, 3], other[:, 3])
    cost = _EDGE_FLOOR + 1 / (1 + step / params.contrast**2)
    cost += _PLAIN_COST / (1 + (step + texture**2) / _FAINT**2) ** 2
    weights = params.boundary * features.lengths / mean_area**0.5 * cost
    return Potts.of(len(features.areas), features.borders, weights)
