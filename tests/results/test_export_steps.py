"""What all exports share: chunks, and staying in step with the source."""

import json
import subprocess
from fractions import Fraction
from types import SimpleNamespace
from zipfile import ZipFile

import av
import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

import segcore
from segcore.objects.masks import mask_text
from segcore.results.exports import workflow
from segcore.results.exports.spec import parse_spec
from tests.results.support import beep_time, decode

SMALL = segcore.Params.model_validate({"preset": "fast", "regions": 10, "outputs": ["labels"]})


def moving_square(frames, size=(96, 64)):
    masks = np.zeros((frames, size[1], size[0]), bool)
    for t in range(frames):
        masks[t, 16:48, 8 + t : 40 + t] = True
    return np.where(masks[..., None], (220, 60, 40), (30, 70, 190)).astype(np.uint8), masks


def ffmpeg(*arguments, pictures):
    raw = (
        f"-f rawvideo -pix_fmt rgb24 -s {pictures.shape[2]}x{pictures.shape[1]} -r 24000/1001 -i -"
    )
    command = ["ffmpeg", "-v", "error", *raw.split(), *map(str, arguments)]
    subprocess.run(command, input=pictures.tobytes(), check=True)


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr(workflow, "_LONGEST_SECONDS", 1e-6)


@pytest.mark.parametrize("kind", ["labels", "coco"])
def test_chunks_leave_no_trace_in_a_file(known, tmp_path, monkeypatch, kind):
    spec = parse_spec({"kind": kind})
    whole = known.result.export(spec, tmp_path / spec.file_name).read_bytes()
    monkeypatch.setattr(workflow, "_LONGEST_SECONDS", 1e-6)
    for cores in (1, 2):
        assert (
            known.result.export(spec, tmp_path / spec.file_name, cores=cores).read_bytes() == whole
        )


@pytest.mark.parametrize("form", ["grey", "mp4", "prores", "webm"])
def test_chunks_join_into_one_video(known, tmp_path, short_chunks, form):
    spec = parse_spec(
        {"kind": "matte", "ids": [70000], "regions": 2, "follow": False, "form": form}
    )
    path = known.result.export(spec, tmp_path / spec.file_name)
    pictures, times = decode(path, "rgba", "libvpx-vp9" if form == "webm" else None)
    assert ((pictures[..., 3 if spec.cuts_out else 1] > 127) == known.thing).mean() > 0.999
    assert times == pytest.approx(known.times, abs=0.008)
    if spec.cuts_out:
        assert beep_time(path) == pytest.approx(0.5, abs=0.015)


@pytest.mark.slow
def test_videos_keep_the_rate_and_carry_the_timecode_on(tmp_path, short_chunks):
    pictures, _ = moving_square(30)
    ffmpeg("-timecode", "03:00:05:06", "-c:v", "prores", tmp_path / "in.mov", pictures=pictures)
    result = segcore.segment_video(tmp_path / "in.mov", tmp_path / "out", SMALL)
    choice = {"kind": "matte", "clicks": [{"x": 20, "y": 30}], "follow": False, "first_frame": 4}
    for form in ("grey", "mp4", "prores", "webm"):
        spec = parse_spec(choice | {"form": form})
        with av.open(result.export(spec, tmp_path / spec.file_name)) as file:
            tags = {name.lower(): text for name, text in file.streams.video[0].metadata.items()}
            times = [frame.pts * frame.time_base for frame in file.decode(video=0)]
        assert tags["timecode"] == "03:00:05:10"
        assert times == pytest.approx([n * Fraction(1001, 24000) for n in range(26)], abs=2e-6)


@pytest.mark.slow
def test_an_anamorphic_video_takes_and_gives_its_stored_size(tmp_path):
    pictures, masks = moving_square(4)
    ffmpeg("-vf", "setsar=4/3", tmp_path / "in.mp4", pictures=pictures)
    result = segcore.segment_video(tmp_path / "in.mp4", tmp_path / "out", SMALL)
    spec = {"kind": "matte", "masks": [{"png": mask_text(masks[0])}], "exact": True}
    assert decode(result.export(spec, tmp_path / "a.mkv"))[0].shape[1:3] == (64, 128)
    path = result.export(spec | {"stored_size": True, "form": "mp4"}, tmp_path / "a.mp4")
    assert ((decode(path)[0][..., 0] > 127) == masks).mean() > 0.99
    with av.open(path) as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_source_numbers(known, tmp_path):
    (tmp_path / "plate").mkdir()
    for number, picture in enumerate(moving_square(3)[0], 999):
        Image.fromarray(picture).save(tmp_path / "plate" / f"sh010.{number:04d}_v002.png")
    plate = segcore.segment_video(tmp_path / "plate", tmp_path / "out", SMALL)
    part = segcore.segment_video(
        known.source, tmp_path / "part", SMALL.model_copy(update={"start": 0.88})
    )
    for result, names in [(plate, ["0999", "1000", "1001"]), (part, ["000022", "000023"])]:
        path = result.export({"kind": "labels", "source_numbers": True}, tmp_path / "labels.zip")
        with ZipFile(path) as archive:
            assert archive.namelist() == [f"{name}.png" for name in names]
    path = plate.export({"kind": "coco", "source_numbers": True}, tmp_path / "coco.json")
    assert json.loads(path.read_text())["images"][0]["file_name"] == "sh010.0999_v002.png"


@pytest.mark.parametrize("field", ["clicks", "masks", "boxes", "ids", "objects"])
def test_a_flood_of_bad_items_makes_one_error(field):
    with pytest.raises(ValidationError) as caught:
        parse_spec({"kind": "matte", field: [{}] * 300_000})
    assert caught.value.error_count() <= 5


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"objects": ["a"], "ids": [1]}, "takes no ids"),
        ({"objects": ["a"], "edge": "soft", "feather": 2}, "blurs a hard edge"),
        ({"form": "indices", "invert": True}, "indices have no"),
        ({"ids": [1], "exact": True, "follow": False}, "follows its thing"),
        ({"clicks": [{"x": 1, "y": 1, "add": False}]}, "a click that adds"),
    ],
)
def test_fields_that_do_not_go_together(fields, words):
    with pytest.raises(ValidationError, match=words):
        parse_spec({"kind": "matte", **fields})


def test_the_first_chunk_is_longer_by_what_the_others_spend_on_looking_back():
    writer = SimpleNamespace(cost=0.1, in_order=False, shortest_chunk=24, lead_in=8)
    job = SimpleNamespace(whole=range(10, 70), size=(854, 480))
    assert workflow._borders(writer, job) == [10, 44, 70]
