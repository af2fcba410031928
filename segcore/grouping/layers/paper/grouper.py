"""The paper's estimate as the pipeline sees it, and what keeps a layer's id through a shot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import inherit, sum_rows
from segcore._util.pieces import Runs
from segcore._util.timing import stage
from segcore.formats.supervoxels import Seam, SupervoxelFrame
from segcore.grouping.interface import Assignment, Observation, Summary
from segcore.grouping.layers.assignments import FrameLayers, assignment_on, layer_sums, summarise
from segcore.grouping.layers.fields import edge_distances, fields_picture
from segcore.grouping.layers.paper.blocks import (
    affine_models,
    assign,
    at_rest,
    cluster_blocks,
    proven,
)
from segcore.grouping.layers.paper.estimate import Fields, alternate
from segcore.grouping.layers.paper.icm import Frames
from segcore.grouping.layers.paper.start import first_motion, first_segments, segment_means
from segcore.params import Params

_ESTABLISHED = 3  # Frames in which a layer must be proven before it may stand still.


@dataclass(frozen=True)
class Pictures:
    rgb: Bytes
    grey: Floats
    following: Floats
    """Empty at the end of a shot."""
    segments: Ints


@dataclass(frozen=True)
class Estimate:
    grey: Floats
    fields: Fields
    names: Ints
    """(K,) sorted, for the layers of `fields`."""
    proofs: Ints
    """(K,) frames in which each was seen to move on its own."""
    next_name: int


@dataclass(frozen=True)
class LayerBlock:
    frames: tuple[FrameLayers, ...]
    colours: tuple[Floats, ...]


@dataclass(frozen=True)
class KnownLayers:
    names: Ints
    """The names of the shot's layers so far, in the order of their numbers."""


class JointLayers:
    """Estimates each frame's fields by ICM. Its supervoxels are the layers themselves."""

    block_type = LayerBlock
    state_type = KnownLayers
    drift_memory = np.empty(0, np.float32)

    def __init__(self, params: Params, window: int) -> None:
        self._params, self.window = params, window

    def most_regions(self, pixels: int) -> int:
        return 0

    @stage("intensity")
    def measure(self, rgb: Bytes, following: Bytes | None) -> Pictures:
        grey = _grey(rgb)
        return Pictures(rgb, grey, _grey(following), first_segments(grey, self._params.joint))

    def advance(self, last: Estimate | None, cues: Pictures) -> Estimate:
        joint = self._params.joint
        before = last.grey if last else _grey(None)
        frames = Frames(before, cues.grey, cues.following, joint.correlation)
        with stage("flow"):
            motion = first_motion(frames, joint)
        with stage("layers"):
            carried = _carried(last.fields.layers, motion) if last else None
            layers, held, origins, proofs = self._first_layers(last, carried, frames, motion)
        with stage("icm"):
            fields = alternate(frames, Fields(motion, cues.segments, layers), joint)
        used, numbers = np.unique(np.where(held >= 0, held, fields.layers), return_inverse=True)
        layers, names = numbers.astype(np.int32), np.full(len(used), -1, np.int32)
        if last and carried is not None:
            names[:] = np.append(last.names, -1)[_heirs(carried, layers, origins[used])]
        born, first_new = names < 0, last.next_name if last else 0
        names[born] = first_new + np.arange(born.sum())
        order = np.argsort(names)
        fields = replace(fields, layers=np.argsort(order).astype(np.int32)[layers])
        return Estimate(
            cues.grey, fields, names[order], proofs[used][order], first_new + int(born.sum())
        )

    @stage("evidence")
    def observe(
        self, last: Estimate | None, track: Estimate, cues: Pictures
    ) -> Observation[tuple[FrameLayers, Floats]]:
        fields, count = track.fields, len(track.names)
        layers, (height, width) = fields.layers.ravel(), fields.layers.shape
        places = np.indices((height, width), np.float32)[::-1].reshape(2, -1).T
        sums = layer_sums(layers, count, np.ones(len(layers), np.float32), places, (width, height))
        maps = affine_models(fields.motion, fields.layers, count).swapaxes(1, 2) + np.eye(2, 3)
        colours = np.hstack(
            [sums[:, :1], sum_rows(cues.rgb.reshape(-1, 3).astype(np.float32), layers, count)]
        )
        shown = FrameLayers(track.names, sums, maps.astype(np.float32))
        shifts = sum_rows(fields.motion.reshape(-1, 2), layers, count) / sums[:, :1]
        picture = self._picture(track) if "fields" in self._params.outputs else None
        frame = SupervoxelFrame(Runs.of(fields.layers), track.names, shifts, shifts)
        return Observation(frame, (shown, colours), self.drift_memory, picture)

    def block(self, features: Sequence[tuple[FrameLayers, Floats]]) -> LayerBlock:
        return LayerBlock(*zip(*features, strict=True))

    def stitched(
        self, block: LayerBlock, names: Ints, drift: Floats, seam: Seam | None
    ) -> LayerBlock:
        frames = tuple(replace(frame, names=names[frame.names]) for frame in block.frames)
        return replace(block, frames=frames)

    def sliced(self, block: LayerBlock, frames: slice) -> LayerBlock:
        return LayerBlock(block.frames[frames], block.colours[frames])

    def group(
        self,
        state: KnownLayers | None,
        before: LayerBlock | None,
        blocks: Sequence[LayerBlock],
        decided: int,
    ) -> tuple[KnownLayers, Assignment]:
        """The layers are decided already, and only need numbers."""
        frames = [frame for block in blocks[:decided] for frame in block.frames]
        colours = np.concatenate([rows for block in blocks[:decided] for rows in block.colours])
        ids, rows = np.unique(np.concatenate([one.names for one in frames]), return_inverse=True)
        # Names rise through a shot, so those that are new leave the others their places.
        known = np.union1d(state.names, ids) if state else ids

        def numbers(names: Ints) -> Ints:
            return np.searchsorted(known, names).astype(np.int32)

        frames = [replace(frame, names=numbers(frame.names)) for frame in frames]
        totals = sum_rows(colours, rows.astype(np.int32), len(ids))
        return KnownLayers(known), assignment_on(frames, ids, numbers(ids), totals)

    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        return summarise(assignments)

    def _first_layers(
        self, last: Estimate | None, carried: Ints | None, frames: Frames, motion: Floats
    ) -> tuple[Ints, Ints, Ints, Ints]:
        """The (H, W) layers that ICM starts from and those that it may not change, or -1 there;
        and each layer's origin among the last frame's (-1 if it is new) and its proofs."""
        joint, wanted = self._params.joint, self._params.layers
        known = len(last.names) if last else 0
        most = known if last and not frames.after.size else self._params.layering.most
        models = cluster_blocks(motion, carried, known, wanted, most, joint)
        origins, proofs = np.full(len(models), -1, np.int32), np.zeros(len(models), np.int32)
        if last:
            origins[:known], proofs[:known] = np.arange(known), last.proofs
        layers = assign(motion, models, carried, joint)
        moving = proven(frames, models, layers)
        proofs += moving
        kept = moving | (proofs >= _ESTABLISHED) | bool(wanted)
        numbers = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        held = np.full_like(layers, -1)
        if carried is not None:
            # Smoothness alone would wear away a layer that stands still.
            resting = (proofs >= _ESTABLISHED) & at_rest(models, layers, joint.distinct / 4)
            held = np.where(resting[carried] & resting[layers], numbers[carried], held)
            carried = numbers[carried]
        if not kept.all():
            layers = assign(motion, models[kept], carried, joint)
        return layers, held, origins[kept], proofs[kept]

    def _picture(self, track: Estimate) -> Bytes:
        joint, segments = self._params.joint, track.fields.segments
        greys = segment_means(track.grey, segments, joint.levels)[:, None].repeat(3, 1)
        distances = edge_distances(segments, joint.radius)
        return fields_picture(track.fields.motion, segments, greys, distances)


def _grey(rgb: Bytes | None) -> Floats:
    if rgb is None:
        return np.empty((0, 0), np.float32)
    return np.asarray(cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY), np.float32)


def _heirs(carried: Ints, layers: Ints, origins: Ints) -> Ints:
    """For each layer, the one of the frame before whose id it takes, or -1.

    Ids follow pixels, since clustering often replaces a model with a near copy of it. A layer that
    wins no id that way keeps that of its origin, if that is free.
    """
    pixels = np.ones(layers.size, np.float32)
    heirs = inherit(layers.ravel(), len(origins), carried.ravel(), pixels)
    return np.where((heirs < 0) & ~np.isin(origins, heirs), origins, heirs)


def _carried(layers: Ints, motion: Floats) -> Ints:
    """For each pixel, the layer of the place that it came from."""
    y, x = np.indices(layers.shape)
    rows = np.rint(y - motion[..., 1]).astype(np.int32).clip(0, layers.shape[0] - 1)
    columns = np.rint(x - motion[..., 0]).astype(np.int32).clip(0, layers.shape[1] - 1)
    return np.asarray(layers[rows, columns])
