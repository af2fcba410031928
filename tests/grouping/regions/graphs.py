"""Small graphs of supervoxels, described by hand."""

from dataclasses import dataclass

import numpy as np

from segcore._util.graph import Graph
from segcore.grouping.regions.features import described, in_sequence
from segcore.supervoxels import observation as seen
from segcore.supervoxels.observation import Evidence

GREY, SKIN, RED, BLUE = (120, 120, 120), (215, 160, 135), (190, 40, 40), (40, 60, 170)
PERIODS = 4


@dataclass(frozen=True)
class Patch:
    rgb: tuple
    area: float = 0.01
    place: tuple = (0.5, 0.5)
    moved: tuple = (0, 0)
    periods: range = range(PERIODS)


def graph_of(patches, touching, handovers=()):
    """A large backdrop, which touches nothing, is added as the last node."""
    patches = [*patches, Patch((10, 200, 10), place=(9, 9))]
    blocks = []
    for period in range(PERIODS):
        nodes = np.zeros((len(patches), seen.COLUMNS), np.float32)
        for node, patch in zip(nodes, patches, strict=True):
            node[seen.VOLUME] = node[seen.TEXTURE] = 1
            node[seen.MOVED : seen.SALIENCE] = *patch.moved, *patch.place
            node[seen.SALIENCE] = np.hypot(*patch.moved)
            node[seen.SHOWN : seen.PLAIN] = patch.rgb * 2
            node[seen.SPREAD : seen.TEXTURE] = 9
        volumes = np.array([8 * one.area * (period in one.periods) for one in patches], np.float32)
        volumes[-1] = 8 - volumes[:-1].sum()
        pairs = np.array([*touching, *handovers], np.int32).reshape(-1, 2)
        links = np.zeros((len(pairs), 3), np.float32)
        links[: len(touching), seen.LENGTH : seen.HANDOVER] = 0.8, 8
        links[: len(touching)] *= (volumes[pairs[: len(touching)]] > 0).all(1, keepdims=True)
        links[len(touching) :, seen.HANDOVER] = 0.01 / PERIODS
        graph = Graph(nodes * volumes[:, None], pairs, links)
        blocks.append(described(Evidence(np.arange(len(patches), dtype=np.int32), graph)))
    return in_sequence(blocks).graph
