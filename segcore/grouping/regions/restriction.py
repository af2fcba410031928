"""A block's graph inside one object, so that the object can be grouped on its own."""

from dataclasses import replace

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import Graph
from segcore.grouping.regions.blocks import Block
from segcore.grouping.regions.components import FrameComponents
from segcore.supervoxels.observation import HANDOVER, VOLUME, Evidence


def restricted(block: Block, ids: Ints, shares: Floats) -> Block:
    """Keep the sorted `ids`, each for its share of its volume, as if they filled the picture."""

    def shares_of(names: Ints) -> Floats:
        places = np.searchsorted(ids, names).clip(max=len(ids) - 1)
        return np.where(ids[places] == names, shares[places], np.float32(0))

    def among(pairs: Ints, kept: Floats) -> tuple[Ints, Ints]:
        rows = np.flatnonzero((kept[pairs] > 0).all(1)).astype(np.int32)
        return (np.cumsum(kept > 0, dtype=np.int32) - 1)[pairs[rows]], rows

    def components(frame: FrameComponents) -> FrameComponents:
        kept = shares_of(frame.ids)
        areas = frame.areas[kept > 0]
        pairs, _ = among(frame.pairs, kept)
        return replace(frame, ids=frame.ids[kept > 0], areas=areas * zoom, pairs=pairs)

    graph, kept = block.evidence.graph, shares_of(block.evidence.ids)
    nodes = (graph.nodes * kept[:, None])[kept > 0]
    zoom = graph.nodes[:, VOLUME].sum() / nodes[:, VOLUME].sum()
    pairs, rows = among(graph.pairs, kept)
    links = graph.links[rows] * np.sqrt(zoom)
    links[:, HANDOVER] *= np.sqrt(zoom)
    frames = (frame[shares_of(frame) > 0] for frame in block.frames)
    return Block.of(
        Evidence(block.evidence.ids[kept > 0], Graph(nodes * zoom, pairs, links)),
        tuple(map(components, block.components)),
        tuple(frames),
    )
