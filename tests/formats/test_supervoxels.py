from dataclasses import dataclass, replace

import numpy as np
import pytest

from segcore._util import serialization
from segcore._util.arrays import Floats, Ints
from segcore._util.pieces import Runs
from segcore.formats.run_coding import CodedRuns
from segcore.formats.supervoxels import ChunkFrames, SupervoxelFrame
from tests.results.support import blobs

RNG = np.random.default_rng(0)
MAPS = [
    blobs((700, 40), 30),
    RNG.integers(0, 500, (40, 700), np.int32),
    RNG.integers(0, 2, (40, 700), np.int32),
    np.zeros((40, 700), np.int32),
]


@pytest.mark.parametrize("crop", [np.s_[:, :], np.s_[:1, :], np.s_[:, :1]])
def test_coded_maps_come_back_exactly(crop):
    coded = CodedRuns.of([Runs.of(labels[crop]) for labels in MAPS])
    for place, labels in enumerate(MAPS):
        runs = coded.frame(place, 500)
        np.testing.assert_array_equal(runs.painted(runs.values), labels[crop])


@pytest.mark.parametrize("seed", range(5))
def test_codes_that_make_no_map_are_refused(seed):
    coded = CodedRuns.of([Runs.of(MAPS[0])])
    noise = np.random.default_rng(seed).integers(0, 256, len(coded.codes), np.uint8)
    with pytest.raises(ValueError, match="do not make up a map"):
        replace(coded, codes=noise).frame(0, 500)


def test_a_chunk_keeps_ids_exactly_and_motions_to_an_eighth_of_a_pixel():
    motions = RNG.normal(0, 50, (2, 31, 2)).astype(np.float32)
    frames = [
        SupervoxelFrame(Runs.of(MAPS[0]), RNG.integers(0, 1 << 30, 31, np.int32), one, -one)
        for one in motions
    ]
    stored = serialization.loads(ChunkFrames, serialization.dumps(ChunkFrames.of([4, 6], frames)))
    for place, frame in enumerate(frames):
        np.testing.assert_array_equal(stored.frame(place).ids, frame.ids)
        np.testing.assert_allclose(stored.frame(place).motions, frame.motions, atol=0.125)


@dataclass(frozen=True)
class Sample:
    name: str
    rows: tuple[Ints, ...]
    absent: Floats | None


def test_stored_values_come_back_and_damage_is_noticed():
    rows = np.empty((0, 2), np.int32), MAPS[1].T
    content = serialization.dumps(Sample("é", rows, None))
    back = serialization.loads(Sample, content)
    assert (back.name, back.absent, back.rows[0].shape) == ("é", None, (0, 2))
    np.testing.assert_array_equal(back.rows[1], rows[1])
    for damaged in (content[:-50], content[:500] + b"\0" * 9 + content[509:], b""):
        with pytest.raises(ValueError, match="not a stored Sample"):
            serialization.loads(Sample, damaged)
