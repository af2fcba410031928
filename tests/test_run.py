from itertools import chain

import cv2
import numpy as np
import pytest

import segcore
from segcore import Params, segment_video
from segcore.evaluation.sample import photo, sample_scene
from segcore.stream import DELAY
from segcore.video.writer import Encoder

SMALL = {"regions": 20, "tracking": {"pixels": 4000, "labels": 100}, "merging": {"window": 16}}
FIRST_SHOT, FRAMES = 27, 38


class Stop(Exception):
    pass


def two_shots():
    cat = photo("chelsea", (200, 72))
    second = (cat[:, t : t + 128].copy() for t in range(FRAMES - FIRST_SHOT))
    return chain(sample_scene((128, 72), FIRST_SHOT).frames(FIRST_SHOT), second)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "two shots.mp4"
    with Encoder(path, "h264", (128, 72), 25) as encoder:
        for t, frame in enumerate(two_shots()):
            encoder.write(frame, t / 25, 1 / 25)
    return path


def labels_of(result):
    return np.stack(list(result.iter_labels()))


def test_progress_rises_to_one_with_a_preview_and_can_cancel(video, tmp_path):
    reports = []
    segment_video(video, tmp_path / "out", Params(**SMALL), reports.append)
    fractions = [now.fraction for now in reports]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert reports[5].eta_seconds > 0
    assert all(reports[i].preview().std() > 10 for i in (0, -1))

    def cancel(now):
        if now.phase == "finish":
            raise Stop

    with pytest.raises(Stop):
        segment_video(video, tmp_path / "cancelled", Params(**SMALL), cancel)
    assert not (tmp_path / "cancelled").exists()


def test_coarser_levels_are_nested_and_meet_their_count(tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), photo("astronaut", (160, 160)))
    result = segment_video(tmp_path / "still.png", tmp_path / "out")
    fine = result.labels(0)
    for regions in (40, 10):
        coarse = result.labels(0, regions)
        assert len(np.unique(np.stack([fine.ravel(), coarse.ravel()]), axis=1).T) == len(
            np.unique(fine)
        )
        assert len(np.unique(coarse)) == pytest.approx(regions, rel=0.3)
        fine = coarse


@pytest.mark.parametrize("method", ["regions", "layers"])
@pytest.mark.slow
def test_streaming_has_a_bounded_delay_and_fresh_ids_after_a_cut(method):
    read, labels = 0, []

    def counted():
        nonlocal read
        reused = np.empty((72, 128, 3), np.uint8)
        for reused[:] in chain(two_shots(), sample_scene((128, 72), 50).frames(50)):
            read += 1
            yield reused

    params = Params(**SMALL, method=method)
    for one in segcore.segment(counted(), params):
        labels.append(one)
        assert read - len(labels) <= DELAY
    assert len(labels) == FRAMES + 50
    assert labels[0].dtype == np.int32 and labels[0].shape == (72, 128) and np.min(labels) >= 1
    assert np.max(labels[:FIRST_SHOT]) < np.min(labels[FIRST_SHOT:])
    assert np.mean(np.equal(labels[-30:-1], labels[-29:])) > 0.9


@pytest.mark.parametrize("preset", ["fast", "balanced", "quality", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 50), (50, 1), (7, 900)])
def test_any_size_of_frame_works(shape, preset):
    frames = np.random.default_rng(0).integers(0, 256, (3, *shape, 3), np.uint8)
    labels = list(segcore.segment(frames, Params(preset=preset)))
    assert np.shape(labels) == (3, *shape) and np.min(labels) >= 1


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([np.zeros((4, 4), np.uint8)], r"frame 0: need \(H, W, 3\) uint8"),
        ([np.zeros((4, 4, 3))], "float64"),
        ([np.zeros((4, 4, 3), np.uint8), np.zeros((5, 4, 3), np.uint8)], "frame 1 is"),
    ],
)
def test_streaming_names_a_bad_frame(frames, message):
    with pytest.raises(ValueError, match=message):
        list(segcore.segment(frames))


def test_a_streamed_repeat_repeats_its_labels():
    frames = np.repeat(list(sample_scene((128, 72), 10).frames(10)), 2, 0)
    labels = np.stack(list(segcore.segment(frames, Params(**SMALL))))
    assert np.array_equal(labels[::2], labels[1::2]) and not np.array_equal(labels[0], labels[2])
