"""Estimates of the quality figures for any grouping of a clip's supervoxels, in a millisecond.

A clip is tracked once, and what each supervoxel and each boundary adds to a figure is tabulated.
Refinement is left out, so `boundary_f` comes out lower and `colour_error` higher than they are.
"""

import json
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from skimage.morphology import thin

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import Graph, sum_pairs, sum_rows
from segcore._util.sizes import working_size
from segcore.grouping.interface import BLOCK
from segcore.grouping.regions.components import FrameComponents
from segcore.grouping.regions.cutting import MergeWindow, refined_counts
from segcore.grouping.regions.features import CHROMA, VOLUME
from segcore.grouping.regions.grouper import Regions
from segcore.grouping.regions.merging import VISIBLE
from segcore.grouping.regions.windows import MergeState, window_of
from segcore.params import Params
from segcore.supervoxels.observation import HANDOVER

_THINNED = 0.9  # Of boundary pixels, the share that thinning leaves.


@dataclass(frozen=True)
class Tables:
    """One clip. Each table has a row for each node of the window."""

    window: MergeWindow
    colours: Floats
    """Pixels, and the sums of their RGB and of its squares."""
    hues: Floats
    """Likewise of a and b, with each supervoxel at its mean."""
    overlaps: Floats
    """Pixels in each class; or for an object, (N, 2 T) its own and all pixels in each frame."""
    borders: Graph | None
    """For classes, boundary pixels: links between two nodes of their own, by `cells`."""
    true_lengths: Floats
    """The true boundary's pixels in each small cell of each scored frame."""

    @classmethod
    def of(cls, folder: Path, params: Params, step: int) -> Self:
        """Track every `step`th frame of an annotated clip."""
        facts = json.loads((folder / "clip.json").read_text())
        with av.open(str(folder / "video.mp4")) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)][::step]
        size = working_size(frames[0].shape[1::-1], params.tracking.pixels)
        labels, window = _track(
            [cv2.resize(f, size, None, 0, 0, cv2.INTER_AREA) for f in frames], params
        )
        count, nodes = len(window.lives), window.graph.nodes

        def sampled(picture: Any) -> NDArray[Any]:
            return cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST_EXACT)

        rgb = np.stack([sampled(frame) for frame in frames[::2]]).reshape(-1, 3).astype(np.float32)
        colours = sum_rows(_moments(np.ones(len(rgb)), rgb), labels[::2].ravel(), count)
        hues = _moments(
            nodes[:, VOLUME], nodes[:, CHROMA : CHROMA + 2] / (nodes[:, [VOLUME]] + 1e-12)
        )
        files = sorted((folder / "truth").glob("*.png"))[::step]
        truth = np.stack([sampled(cv2.imread(str(file), cv2.IMREAD_UNCHANGED)) for file in files])
        if facts["kind"] == "objects":
            areas = [
                np.bincount(own.ravel(), weights, count)
                for own, thing in zip(labels, truth, strict=True)
                for weights in ((thing > 0).ravel(), None)
            ]
            return cls(window, colours, hues, np.array(areas, np.float32).T.copy(), None, hues[:0])
        classes = [value for value in np.unique(truth) if value != facts.get("void")]
        overlaps = np.column_stack([np.bincount(labels[truth == c], None, count) for c in classes])
        scored = slice(None, None, len(labels) // 8)
        borders, lengths = _borders(labels[scored], truth[scored], facts.get("void"))
        return cls(window, colours, hues, overlaps.astype(np.float32), borders, lengths)

    def contracted(self, groups: Ints, count: int) -> Self:
        """With some merges made once and for all, so that the rest take less time."""
        lives = np.tile(self.window.lives.max(0) * [1, 0], (count, 1)).astype(np.int32)
        np.minimum.at(lives[:, 0], groups, self.window.lives[:, 0])
        np.maximum.at(lives[:, 1], groups, self.window.lives[:, 1])
        components = [_joined(frame, groups) for frame in self.window.components]
        graph, earlier = self.window.graph.contracted(groups, count), self.window.earlier[:count]
        borders = self.borders
        if borders is not None:
            pairs = groups[borders.pairs]
            apart = pairs[:, 0] != pairs[:, 1]
            borders = replace(borders, pairs=pairs[apart], links=borders.links[apart])
        sums = (sum_rows(rows, groups, count) for rows in (self.colours, self.hues, self.overlaps))
        return type(self)(
            MergeWindow(graph, lives, earlier, components), *sums, borders, self.true_lengths
        )  # type: ignore[call-arg, arg-type]

    def figures(self, groups: Ints, count: int) -> dict[str, float]:
        """`changes` stands for flicker, and `hue_error` is `colour_error` in a and b alone."""
        graph, frames = self.window.graph, self.window.components
        apart = groups[graph.pairs[:, 0]] != groups[graph.pairs[:, 1]]
        frames = [replace(frame, ids=groups[frame.ids]) for frame in frames]
        regions = refined_counts(frames, count, graph.pairs[:0], 100)[0]
        shown = [(np.bincount(frame.ids, frame.areas) >= VISIBLE).sum() for frame in frames]
        figures = {
            "colour_error": _error(sum_rows(self.colours, groups, count)) / np.sqrt(3),
            "hue_error": _error(sum_rows(self.hues, groups, count)),
            "changes": 100 * graph.links[apart, HANDOVER].sum() / graph.nodes[:, VOLUME].sum(),
            "regions": regions,
            "per_id": regions / np.mean(shown),
            "ids": count,
        }
        overlaps = sum_rows(self.overlaps, groups, count)
        if self.borders is None:
            return figures | _object_figures(overlaps[:, ::2], overlaps[:, 1::2])
        total, largest = overlaps.sum(), overlaps.sum(0).max()
        precision = (overlaps.max(1).sum() - largest) / (total - largest)
        recall = overlaps.max(0).sum() / total
        apart = groups[self.borders.pairs[:, 0]] != groups[self.borders.pairs[:, 1]]
        cells = self.borders.links[apart, 0].astype(int)
        found = _THINNED * np.bincount(cells, minlength=len(self.true_lengths) + 1)
        hits = np.minimum(found[1:], self.true_lengths).sum()
        return figures | {
            "volume_f": 2 * precision * recall / (precision + recall),
            "boundary_f": 2 * hits / (found.sum() + self.true_lengths.sum()),
        }


def _track(frames: list[Bytes], params: Params) -> tuple[Ints, MergeWindow]:
    method, last, observed = Regions(params, 0), None, []
    for rgb, following in pairwise([*frames, None]):
        cues = method.measure(rgb, following)
        track = method.advance(last, cues)
        observed.append(method.observe(last, track, cues))
        last = track
    features = [one.features for one in observed]
    blocks = [method.block(features[at : at + BLOCK]) for at in range(0, len(frames), BLOCK)]
    labels = np.stack([one.supervoxels.ids[one.supervoxels.labels] for one in observed])
    return labels, window_of(blocks, MergeState.empty())[1]


def _moments(weights: Floats, values: Floats) -> Floats:
    moments = np.column_stack([np.ones(len(values)), values, np.square(values).sum(1)])
    return np.asarray(moments * weights[:, None], np.float32)


def _error(moments: Floats) -> float:
    counts, sums, squares = np.split(moments.astype(float), [1, -1], axis=1)
    return float(np.sqrt((squares.sum() - (sums**2 / (counts + 1e-9)).sum()) / counts.sum()))


def _joined(frame: FrameComponents, groups: Ints) -> FrameComponents:
    owners = groups[frame.ids]
    inner = frame.pairs[owners[frame.pairs[:, 0]] == owners[frame.pairs[:, 1]]]
    joins = coo_array((np.ones(len(inner)), tuple(inner.T)), (len(owners),) * 2)
    count, pieces = connected_components(joins, directed=False)
    ids = np.zeros(count, np.int32)
    ids[pieces] = owners
    pairs, _ = sum_pairs(pieces[frame.pairs], np.zeros((len(frame.pairs), 1), np.float32))
    return replace(
        frame, ids=ids, areas=np.bincount(pieces, frame.areas).astype(np.float32), pairs=pairs
    )


def _object_figures(inside: Floats, areas: Floats) -> dict[str, float]:
    def iou(picked_on: slice) -> float:
        picked = (2 * inside[:, picked_on] - areas[:, picked_on]).sum(1) > 0
        common = inside[picked].sum(0)
        ious = common / np.maximum(areas[picked].sum(0) + inside.sum(0) - common, 1)
        return float(ious[picked_on.start :].mean())

    later = [iou(slice(first, first + 1)) for first in (areas.shape[1] // 8, areas.shape[1] // 3)]
    return {
        "object_iou": iou(slice(None)),
        "pick_iou": iou(slice(1)),
        "later_pick_iou": float(np.mean(later)),
    }


def _others(labels: NDArray[Any]) -> NDArray[Any]:
    """The label to the right of each pixel or, if that is its own, the one below."""
    wide = np.pad(labels, ((0, 1), (0, 1)), "edge")
    return np.where(wide[:-1, 1:] != labels, wide[:-1, 1:], wide[1:, :-1])


def _borders(labels: Ints, truth: Bytes, void: int | None) -> tuple[Graph, Floats]:
    """Each boundary pixel with the cell of the true one within reach, from 1, or with 0."""
    radius, rows, lengths = 0.0075 * np.hypot(*labels.shape[1:]), [], []
    for own, true in zip(labels, truth, strict=True):
        wanted = np.argwhere(thin(_others(true) != true))
        _, cells = np.unique(wanted // (3 * radius), axis=0, return_inverse=True)
        depth = cv2.distanceTransform((true == void).view(np.uint8), cv2.DIST_L2, 5)
        found = (_others(own) != own) & (depth <= radius)
        _, nearest = KDTree(wanted).query(np.argwhere(found), distance_upper_bound=radius)
        numbers = np.append(cells + 1 + sum(map(len, lengths)), 0)[nearest]
        rows.append(np.column_stack([own[found], _others(own)[found], numbers]))
        lengths.append(np.bincount(cells))
    table = np.vstack(rows)
    pairs, cells = table[:, :2].astype(np.int32), table[:, 2:].astype(np.float32)
    return Graph(cells[:0], pairs, cells), np.concatenate(lengths).astype(np.float32)
