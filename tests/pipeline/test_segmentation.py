import random

import av
import numpy as np
import pytest

from segcore import Params, segment_video
from segcore.formats.manifest import MANIFEST, Manifest
from segcore.pipeline import plan, render, runner, settle
from segcore.pipeline.folders import LocalJob
from segcore.pipeline.segmentation import Segmentation
from segcore.pipeline.steps import Step
from segcore.video.reader import VideoReader
from segcore.video.writer import Encoder
from tests.pipeline.footage import SIZE, SMALL, files_of, labels_of, moving, pan
from tests.results.support import write_source

pytestmark = pytest.mark.usefixtures("short_chunks")


def segmented(folder, pictures, **given):
    source = write_source(folder / "in.mkv", pictures)
    return segment_video(source, folder / "out", Params.layered(SMALL, given), threads=1)


def shots_of(result):
    return [shot.first_frame for shot in result.manifest.shots]


def in_any_order(workflow, source, scratch):
    """Run each step twice, in a random order and through JSON, as a service might."""
    job = LocalJob(
        Segmentation.model_validate_json(workflow.model_dump_json()), scratch, source, None, ()
    )
    waiting, done, output, rng = list(workflow.first_steps()), set(), {}, random.Random(0)
    while waiting:
        step = rng.choice([step for step in waiting if done >= set(step.needs)])
        planned = [job.allow_threads(n) or job.run(step, lambda *_: None) for n in (1, 2)]
        assert planned[0] == planned[1]
        waiting.remove(step)
        waiting += [Step.model_validate_json(new.model_dump_json()) for new in planned[0]]
        done.add(step.name)
        if step.output:
            output |= {path.name: path.read_bytes() for path in (scratch / step.name).iterdir()}
    return output


@pytest.mark.slow
@pytest.mark.parametrize(
    "given", [{}, {"finishing": {"backward": True}}, {"method": "layers", "outputs": ["fields"]}]
)
def test_the_files_do_not_depend_on_the_order_or_repeating_of_steps(given, tmp_path):
    result = segmented(tmp_path, moving(37) + pan(11), **given)
    assert shots_of(result) == [0, 37]
    workflow = Segmentation(params=Params.layered(SMALL, given))
    assert in_any_order(workflow, tmp_path / "in.mkv", tmp_path) == files_of(result)


@pytest.mark.slow
def test_other_processes_write_the_same_files(tmp_path, monkeypatch):
    alone = segmented(tmp_path, pan(160))
    monkeypatch.setattr(runner, "_START_SECONDS", 0)
    elsewhere, run = [], runner.StepProcess.run
    monkeypatch.setattr(runner.StepProcess, "run", lambda *a: elsewhere.append(a[1]) or run(*a))

    def wait_for_help(now):
        runner.Event().wait(0 if elsewhere else 0.01)

    shared = segment_video(
        tmp_path / "in.mkv", tmp_path / "shared", Params(**SMALL), wait_for_help, threads=2
    )
    assert elsewhere and files_of(shared) == files_of(alone)


@pytest.mark.slow
def test_settling_by_stretches_gives_what_settling_at_once_does(tmp_path, monkeypatch):
    pictures = moving(32) + pan(150) + moving(10)
    piecewise = files_of(segmented(tmp_path, pictures))
    monkeypatch.setattr(plan, "REACH", 1000)
    assert files_of(segmented(tmp_path, pictures)) == piecewise
    assert len(Manifest.parse(piecewise[MANIFEST]).shots) == 3


@pytest.mark.slow
def test_a_file_with_one_key_frame_gives_the_labels_of_one_with_many(tmp_path):
    pictures = pan(96)
    with av.open(tmp_path / "one.mkv", "w") as file:
        stream = file.add_stream("libx264rgb", 25, options={"qp": "0", "g": "1000"})
        stream.width, stream.height, stream.pix_fmt = *SIZE, "rgb24"
        for picture in [*pictures, None]:
            file.mux(
                stream.encode(None if picture is None else av.VideoFrame.from_ndarray(picture))
            )
    many = labels_of(segmented(tmp_path, pictures))
    for cores in (1, 4):  # One step for all the chunks, and several.
        one = segment_video(tmp_path / "one.mkv", tmp_path / "one", Params(**SMALL), threads=cores)
        np.testing.assert_array_equal(labels_of(one), many)


@pytest.mark.parametrize("alpha", [False, True])
def test_frames_that_are_kept_are_not_decoded_again_and_give_the_same_files(
    alpha, tmp_path, monkeypatch
):
    pictures = [np.dstack([rgb, *[rgb[..., 0] | 32] * alpha]) for rgb in pan(32)]
    read, frames = [], VideoReader.frames
    monkeypatch.setattr(VideoReader, "frames", lambda *a: read.append(a[1]) or frames(*a))
    made = []
    for kept, readings in ((0, 4), (21, 3), (32, 2)):  # Two steps track, and two render.
        monkeypatch.setattr(runner, "_MOST_SCRATCH_BYTES", kept * plan._LEAST_FILE)
        read.clear()
        made.append(files_of(segmented(tmp_path, pictures)))
        assert len(read) == readings
    assert made[0] == made[1] == made[2]


def test_ids_and_supervoxels_last_across_chunks(tmp_path):
    result = segmented(tmp_path, pan(48))
    labels, frames = labels_of(result), list(result.iter_supervoxels())
    same = (labels[:-1, :, 1:] == labels[1:, :, :-1]).mean((1, 2))
    assert same[[15, 31]].min() > np.median(same) - 0.04
    for before, after in (frames[15:17], frames[31:33]):
        assert np.isin(after.ids, before.ids).mean() > 0.6
        assert len(set(after.ids)) == len(after.ids) == after.labels.max() + 1
        assert np.median(before.motions[:, 0]) == pytest.approx(
            -before.runs.width / SIZE[0], abs=0.3
        )


@pytest.mark.slow
def test_outlines_do_not_jump_at_the_borders_of_a_fixed_cameras_chunks(tmp_path):
    noise = np.random.default_rng(0).normal(0, 5, (64, SIZE[1], SIZE[0], 3))
    labels = labels_of(segmented(tmp_path, list(np.uint8((pan(1)[0] + noise).clip(0, 255)))))
    changed = (labels[1:] != labels[:-1]).mean((1, 2))
    assert changed[[15, 31, 47]].mean() < 1.5 * changed.mean() + 0.001


@pytest.mark.parametrize("cut", [1, 13, 16, 17, 31])
def test_no_id_crosses_a_cut_wherever_it_falls_in_a_chunk(cut, tmp_path):
    result = segmented(tmp_path, pan(32), cuts={"add": [cut]})
    labels, frames = labels_of(result), list(result.iter_supervoxels())
    assert shots_of(result) == [0, cut]
    assert labels[:cut].max() < labels[cut:].min()
    assert frames[cut - 1].ids.max() < frames[cut].ids.min()


@pytest.mark.parametrize("method", ["regions", "layers"])
def test_a_shot_can_start_where_the_tracker_saw_no_cut(method, tmp_path, monkeypatch):
    find = settle.shots.settle

    def with_a_dissolve(*given, **named):
        found = find(*given, **named)
        found.starts.append(21)
        return found

    monkeypatch.setattr(settle.shots, "settle", with_a_dissolve)
    result = segmented(tmp_path, pan(32), method=method)
    labels, frames = labels_of(result), list(result.iter_supervoxels(20, 21))
    assert shots_of(result) == [0, 21]
    assert labels[:21].max() < labels[21:].min() and frames[0].ids.max() < frames[1].ids.min()


@pytest.mark.slow
def test_held_frames_repeat_their_labels_across_borders(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "_LONGEST_HOLD", 10)
    lengths = [1, *[2] * 10, 45, 1, 1, 12]
    pictures = np.repeat(moving(len(lengths)), lengths, 0)
    result = segmented(tmp_path, list(pictures))
    labels, held = labels_of(result), result.manifest.frames.held
    assert np.flatnonzero(~held).tolist() == [0, *np.cumsum(lengths[:-1])]
    assert ((labels[1:] == labels[:-1]).all((1, 2)) == held[1:]).all()
    frames = list(result.iter_supervoxels(1, 3))
    assert [frame.motions.any() for frame in frames] == [False, True, False]


def test_lossy_animation_on_twos_repeats_its_labels(tmp_path):
    with Encoder(tmp_path / "twos.mp4", "h264", SIZE, 25) as encoder:
        for picture in np.repeat(pan(96)[::4], 2, 0)[1:]:
            encoder.write(picture)
    labels = labels_of(segment_video(tmp_path / "twos.mp4", tmp_path / "out", Params(**SMALL)))
    np.testing.assert_array_equal(labels[1::2], labels[2::2])


@pytest.mark.slow
def test_a_change_too_slow_to_see_in_a_chunk_still_adds_up(tmp_path):
    pictures = np.repeat(pan(1), 160, 0) // 2
    pictures[:, 20:32, 20:32] += np.arange(160, dtype=np.uint8)[:, None, None, None] // 12
    assert 3 <= (~segmented(tmp_path, list(pictures)).manifest.frames.held).sum() <= 5


def test_a_black_shape_that_moves_on_transparency_is_not_held(tmp_path):
    pictures = np.zeros((4, 64, 64, 4), np.uint8)
    for t, picture in enumerate(pictures):
        picture[20:40, 6 * t : 6 * t + 20, 3] = 255
    labels = labels_of(segmented(tmp_path, list(pictures)))
    np.testing.assert_array_equal(labels > 0, pictures[..., 3] > 0)


def test_settings_that_had_no_effect_are_warned_of(tmp_path):
    given = {"method": "regions", "layers": 3, "cuts": {"remove": [7, 8]}}
    result = segmented(tmp_path, moving(8) + pan(8), **given)
    assert shots_of(result) == [0]
    assert result.manifest.warnings == [
        "`layers` has no effect with method `regions`.",
        "`cuts.remove` names frames at which no shot would start: 7.",
    ]


def test_a_layer_does_not_move_into_a_held_frame(tmp_path):
    result = segmented(tmp_path, list(np.repeat(pan(12)[::2], 2, 0)), method="layers")
    (shot,) = result.manifest.shots
    (layer,) = (layer for layer in shot.layers if layer.id == shot.background)
    np.testing.assert_allclose(layer.motion[:10, 2], [0, -2] * 5, atol=0.4)


@pytest.mark.parametrize("frames", [1, 23, 24, 25, 1000])
def test_chunks_are_nearly_equal_and_cover_the_frames(frames):
    borders = plan.chunk_borders(frames)
    assert (borders[0], borders[-1]) == (0, frames)
    assert min(frames, 8) <= np.diff(borders).min() <= np.diff(borders).max() <= 24


def test_the_supervoxels_of_a_tiny_video_are_at_most_twice_its_labels(tmp_path):
    source = write_source(tmp_path / "in.mkv", moving(16))
    files = files_of(segment_video(source, tmp_path / "out", Params(regions=30), threads=1))
    assert len(files["supervoxels.zip"]) <= 2 * len(files["labels.mkv"])
