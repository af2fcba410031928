import numpy as np
import pytest

from segcore._util import serialization
from segcore._util.graph import Graph, sum_pairs
from segcore.grouping.regions.blocks import Block
from segcore.supervoxels import observation as seen
from segcore.supervoxels.observation import Evidence


def test_a_stored_block_gives_its_evidence_back_closely():
    rng = np.random.default_rng(0)
    ids = np.sort(rng.choice(9000, 50, replace=False)).astype(np.int32)
    means = rng.random((50, seen.COLUMNS), np.float32)
    means[:, seen.SHOWN : seen.PLAIN] *= 255
    means[:, seen.VOLUME] = 1
    volumes = 10 ** rng.uniform(-4, 0, (50, 1)).astype(np.float32)
    pairs, links = sum_pairs(rng.integers(0, 50, (200, 2)), rng.uniform(0.001, 1, (200, 3)))
    links[::2, seen.HANDOVER] = 0
    frames = [ids[rng.random(50) < 0.7] for _ in range(8)]

    block = Block.of(Evidence(ids, Graph(means * volumes, pairs, links)), [], frames)
    block = serialization.loads(Block, serialization.dumps(block))

    graph, order = block.evidence.graph, np.lexsort(pairs.T[::-1])
    found = graph.nodes / graph.nodes[:, :1]
    assert graph.nodes[:, :1] == pytest.approx(volumes, rel=0.01)
    assert found == pytest.approx(means, abs=0.51)
    assert found[:, : seen.SHOWN] == pytest.approx(means[:, : seen.SHOWN], abs=0.01)
    assert np.array_equal(graph.pairs, pairs[order])
    assert graph.links == pytest.approx(links[order], rel=0.09)
    assert all(map(np.array_equal, block.frames, frames))
