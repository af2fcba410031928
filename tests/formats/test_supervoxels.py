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


@pytest.mark.parametrize("shape", [(500,), (3, 400), (400, 3), (50, 60), (10, 10, 10)])
@pytest.mark.parametrize("spread", [0, 100, 1 << 31])
def test_whole_numbers_of_any_size_come_back(shape, spread):
    noise = RNG.integers(-spread, max(spread, 1), shape, np.int32)
    rows = noise, np.sort(noise, 0), np.asfortranarray(noise)
    back = serialization.loads(Sample, serialization.dumps(Sample("", rows, None)))
    np.testing.assert_array_equal(back.rows, rows)


def test_a_frame_that_is_like_the_last_costs_little_more_than_its_map():
    ids, motions = RNG.permutation(1000).astype(np.int32), RNG.normal(0, 9, (1000, 2))
    frame = SupervoxelFrame(Runs.of(MAPS[3]), ids, *[motions.astype(np.float32)] * 2)
    stored = serialization.dumps(ChunkFrames.of(range(64), [frame] * 64))
    assert len(stored) < 64 * len(ids)  # A byte for an id and four components of motion.
