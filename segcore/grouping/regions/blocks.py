"""The evidence of a few frames, in the form that is stored: whole numbers, which compress well."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import Graph
from segcore.grouping.regions.components import FrameComponents
from segcore.supervoxels import observation as seen
from segcore.supervoxels.observation import Evidence

_STEPS = np.full(seen.COLUMNS, 1 / 16, np.float32)  # In which each column's mean is kept.
_STEPS[seen.MOVED : seen.PLACE] = _STEPS[seen.SALIENCE] = 1 / 64
_STEPS[seen.PLACE : seen.SALIENCE] = 1 / 512
_STEPS[seen.SHOWN : seen.PLAIN] = _STEPS[seen.SPREAD : seen.TEXTURE] = 1 / 2
_LEAST = np.float32(1e-6)  # Sums are kept as logarithms, which begin at about this value.
_FINE, _COARSE = 64, 6  # Steps for each factor of e, in volumes and in the sums of links.


@dataclass(frozen=True)
class Block:
    ids: Ints
    """(N,) sorted supervoxels."""
    shown: Bytes
    """(N,) one bit for each of the `length` frames, set where the supervoxel is in it."""
    length: int
    nodes: Ints
    """(C, N) volumes, and the other columns as means."""
    pairs: Ints
    """(2, E) sorted: the first node's step from the pair before, and the second's from it."""
    links: Ints
    components: tuple[FrameComponents, ...]
    """Of its first and middle frames."""

    @classmethod
    def of(
        cls, evidence: Evidence, components: Sequence[FrameComponents], frames: Sequence[Ints]
    ) -> Self:
        """`evidence` is pooled, and `frames` has the ids in each of up to eight frames."""
        shown = np.zeros(len(evidence.ids), np.uint8)
        for frame, ids in enumerate(frames):
            shown[np.searchsorted(evidence.ids, ids)] |= 1 << frame
        sums, pairs = evidence.graph.nodes, evidence.graph.pairs
        means = sums / np.maximum(sums[:, [seen.VOLUME]], np.float32(1e-12))
        means[:, seen.SPREAD : seen.TEXTURE] **= 0.5
        means[:, seen.RGB : seen.PLAIN] -= means[:, seen.SHOWN : seen.RGB]
        nodes = np.rint(means / _STEPS).astype(np.int32).T.copy()
        nodes[seen.VOLUME] = _logarithms(sums[:, seen.VOLUME], _FINE)
        order = np.argsort(pairs[:, 0].astype(np.int64) * len(shown) + pairs[:, 1])
        lower, upper = pairs[order].T
        steps = np.array([np.diff(lower, prepend=0), upper - lower], np.int32)
        links = _logarithms(evidence.graph.links[order].T, _COARSE)
        return cls(evidence.ids, shown, len(frames), nodes, steps, links, tuple(components))

    @cached_property
    def evidence(self) -> Evidence:
        nodes = self.nodes.T.astype(np.float32, order="C") * _STEPS
        nodes[:, seen.SPREAD : seen.TEXTURE] **= 2
        nodes[:, seen.RGB : seen.PLAIN] += nodes[:, seen.SHOWN : seen.RGB]
        nodes[:, seen.VOLUME] = 1
        nodes *= _sums(self.nodes[seen.VOLUME], _FINE)[:, None]
        lower = np.cumsum(self.pairs[0], dtype=np.int32)
        pairs = np.column_stack([lower, lower + self.pairs[1]])
        return Evidence(self.ids, Graph(nodes, pairs, _sums(self.links.T, _COARSE)))

    @property
    def frames(self) -> list[Ints]:
        """The ids in each frame."""
        return [self.ids[self.shown >> frame & 1 > 0] for frame in range(self.length)]


def _logarithms(sums: Floats, steps: int) -> Ints:
    return np.rint(steps * np.log1p(sums / _LEAST)).astype(np.int32, order="C")  # type: ignore[no-any-return]


def _sums(logarithms: Ints, steps: int) -> Floats:
    return _LEAST * np.expm1(logarithms.astype(np.float32, order="C") / steps)
