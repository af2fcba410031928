import json
import shutil
from importlib.resources import files

import cv2
import jsonschema
import numpy as np
import pytest

from segcore.errors import ResultError
from segcore.formats.manifest import Manifest, schema_text
from segcore.formats.shots import ShotLayers
from segcore.params import Params
from segcore.results.result import Result
from tests.results.support import as_ids, beep_time, decode, shot, write_result, write_source

SCHEMA = (files("segcore.formats") / "manifest.schema.json").read_text()


def test_the_schema_is_current():
    assert schema_text() == SCHEMA, "run: python -m segcore.formats.manifest > manifest.schema.json"


def test_the_manifest_follows_its_schema_and_describes_the_labels(known):
    manifest = json.loads((known.result.folder / "manifest.json").read_text())
    jsonschema.validate(manifest, json.loads(SCHEMA))
    assert manifest["frames"]["time"] == pytest.approx(known.times)
    assert manifest["params"] == Params().model_dump(mode="json")
    assert manifest["regions"]["id"] == [1, 2, 3, 11, 12, 13, 70000]


@pytest.mark.parametrize("regions", [None, 3, 2, 1])
def test_regions_of_every_level_match_its_labels(known, regions):
    result = Result.open(known.result.folder)
    labels = np.stack(list(result.iter_labels(regions=regions)))
    assert list(result.level(regions)) == np.unique(labels).tolist()
    for region in result.level(regions).values():
        t, y, x = np.nonzero(labels == region.id)
        assert (region.first_frame, region.last_frame, region.area) == (t.min(), t.max(), len(t))
        assert region.box == (x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1)


def test_levels_follow_the_merge_order(known):
    assert np.array_equal(known.result.labels(np.int64(13), regions=100), known.labels[13])
    assert np.array_equal(known.result.labels(13, 2), np.where(known.thing[13], 70000, 1))
    assert (known.result.labels(13, 1) == 1).all()


def test_labels_are_exact_and_timed_in_other_readers(known):
    path = known.result.folder / "labels.mkv"
    pictures, times = decode(path)
    assert np.array_equal(as_ids(pictures), known.labels)
    assert times == pytest.approx(known.times)
    capture = cv2.VideoCapture(str(path))
    assert np.array_equal(as_ids(capture.read()[1][..., ::-1]), known.labels[0])


def test_the_region_video_has_the_colours_timing_and_sound(known):
    path = known.result.folder / "regions.mp4"
    pictures, times = decode(path)
    for region in known.result.regions.values():
        assert np.median(pictures[known.labels == region.id], 0) == pytest.approx(
            region.colour, abs=4
        )
    assert times == pytest.approx(known.times, abs=1e-3)
    assert beep_time(path) == pytest.approx(0.5, abs=0.01)


def test_ids_without_pixels_drop_out_of_merges_and_layers(known, tmp_path):
    labels = np.broadcast_to(np.repeat([2, 4, 6], 64).astype(np.int32), known.labels.shape)
    motions = {n: (0, np.float32([[1, 0, n, 0, 1, 0.1]] * 23)) for n in (2, 3)}
    merges = [(1, 4), (3, 5), (6, 3), (1, 6), (2, 1)]
    facts = shot(0, 23, 3, merges, [3, 3, 3, 2, 1], ShotLayers(2, motions))
    write_result(known.source, labels, tmp_path / "out", [facts])
    (stored,) = json.loads((tmp_path / "out/manifest.json").read_text())["shots"]
    assert stored["merges"] == {"kept": [4, 2], "absorbed": [6, 4], "regions": [2, 1]}
    assert stored["background"] == 2
    assert stored["layers"] == [{"id": 2, "first_frame": 0, "motion": [[1, 0, 2, 0, 1, 0.1]] * 23}]


def test_transparent_pixels_get_id_zero(tmp_path):
    rgba = np.full((2, 5, 7, 4), 255, np.uint8)
    rgba[0, :2, :, 3] = rgba[1, ..., 3] = 0
    source = write_source(tmp_path / "alpha.mkv", rgba)
    result = write_result(source, np.ones((2, 5, 7), np.int32), tmp_path / "out")
    assert np.array_equal(list(result.iter_labels()), rgba[..., 3] // 255)
    assert (result.regions[1].area, result.regions[1].last_frame) == (21, 0)


def test_a_selection_of_frames_maps_back_to_the_source(known, tmp_path):
    params = Params(start=0.3, max_fps=10, max_size=96)
    result = write_result(known.source, known.labels[:, ::2, ::2], tmp_path / "out", params=params)
    frames = result.manifest.frames
    assert frames.time + 0.35 == pytest.approx(known.times[frames.source_index])
    wanted = cv2.resize(
        known.pictures[frames.source_index[3]], (96, 64), interpolation=cv2.INTER_AREA
    )
    for frame in (result.source.frame(3), next(result.source.frames(range(3, 4)))):
        assert np.abs(frame.rgb().astype(int) - wanted).mean() < 2
    assert beep_time(result.export({"kind": "render"}, tmp_path / "a.mp4")) == pytest.approx(
        0.15, abs=0.01
    )


def test_unknown_parameters_and_fields_still_open(known):
    fields = json.loads((known.result.folder / "manifest.json").read_text())
    fields["params"]["retired"] = {"weight": 3}
    fields["added_later"] = 1
    assert Manifest.parse(json.dumps(fields).encode()).params["retired"] == {"weight": 3}


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"format_version": 3}, "unsupported_format", "version 3"),
        ({"frame_count": 3}, "damaged_result", "24 frame times"),
        ({"files": ["../mine"]}, "damaged_result", "files"),
        ({"frames": {"time": [0], "source_index": []}}, "damaged_result", "differ in length"),
        ({"frames": {"time": None, "source_index": []}}, "damaged_result", "frames.time"),
    ],
)
def test_a_bad_manifest_names_its_fault(known, change, code, words):
    fields = json.loads((known.result.folder / "manifest.json").read_text())
    with pytest.raises(ResultError, match=words) as caught:
        Manifest.parse(json.dumps(fields | change).encode())
    assert caught.value.code == code


def test_what_a_result_lacks_is_named(known, tmp_path):
    with pytest.raises(ResultError, match="not a finished result"):
        Result.open(tmp_path)
    with pytest.raises(ResultError, match="frames 0 to 23"):
        known.result.labels(24)
    result = write_result(
        known.source, known.labels, tmp_path / "out", params=Params(outputs=["video"])
    )
    with pytest.raises(ResultError, match="among the outputs"):
        result.labels(0)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_new_result_replaces_the_old_one_and_nothing_else(known, tmp_path):
    out = tmp_path / "out"
    write_result(known.source, known.labels, out)
    (out / "notes.txt").write_text("mine")
    write_result(known.source, known.labels + 1, out, params=Params(outputs=["labels"]))
    assert set(contents(out)) == {"labels.mkv", "manifest.json", "notes.txt"}
    assert np.array_equal(Result.open(out).labels(0), known.labels[0] + 1)


@pytest.mark.parametrize("name", ["manifest.json", "regions.mp4"])
def test_a_foreign_file_is_never_overwritten(known, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text('{"name": "mine"}')
    with pytest.raises(ResultError, match="not part of an earlier result"):
        write_result(known.source, known.labels, tmp_path / "out")
    assert contents(tmp_path / "out") == {name: b'{"name": "mine"}'}


def test_a_result_never_replaces_its_own_source(known, tmp_path):
    out = shutil.copytree(known.result.folder, tmp_path / "out")
    with pytest.raises(ResultError, match="its own source"):
        write_result(out / "regions.mp4", known.labels, out, params=Params(outputs=["labels"]))
    assert contents(out) == contents(known.result.folder)


def test_a_failure_keeps_the_earlier_result(known, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    out = shutil.copytree(known.result.folder, tmp_path / "out")
    monkeypatch.setattr(Manifest, "write", full)
    with pytest.raises(OSError, match="No space"):
        write_result(known.source, known.labels + 1, out)
    assert contents(out) == contents(known.result.folder)


def test_a_swap_that_broke_off_is_no_result_and_can_be_redone(known, tmp_path, monkeypatch):
    out = shutil.copytree(known.result.folder, tmp_path / "out")
    replace = type(out).replace

    def break_off(path, target):
        if target.name == "regions.mp4":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(out), "replace", break_off)
        write_result(known.source, known.labels + 1, out)
    assert not (out / "manifest.json").exists()
    write_result(known.source, known.labels, out)
    assert set(contents(out)) == {"labels.mkv", "regions.mp4", "manifest.json"}
    assert np.array_equal(Result.open(out).labels(0), known.labels[0])
