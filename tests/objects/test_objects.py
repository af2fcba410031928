"""Objects in a result's folder, through the library and the command."""

import base64
import io
import json
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from typer.testing import CliRunner

from app.cli import cli
from segcore import SegcoreError
from segcore.formats.objects import from_runs, to_runs
from segcore.objects.prompts import Prompts
from segcore.objects.trackers import available_trackers, choose_tracker


def label_map(labels):
    image, file = Image.fromarray(labels.astype(np.uint8)).convert("P"), io.BytesIO()
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(file, "PNG")
    return file.getvalue()


def as_prompt(labels, frame):
    return {"frame": frame, "png": base64.b64encode(label_map(labels)).decode()}


def refusal(call, *arguments, **options):
    with pytest.raises(SegcoreError) as error:
        call(*arguments, **options)
    return error.value


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_runs_give_the_mask_back(share):
    mask = np.random.default_rng(0).random((5, 7)) < share
    assert np.array_equal(from_runs(to_runs(mask), (7, 5)), mask)


@pytest.mark.parametrize("frame", [0, 12])
@pytest.mark.slow
def test_the_masks_do_not_depend_on_steps_or_cores(pair, request, frame):
    pair.result.mark_object("it", masks=[pair.mask(frame, 1)], cores=1)
    whole = pair.found()
    pair.result.delete_object("it")
    request.getfixturevalue("short_steps")
    pair.result.mark_object("it", masks=[pair.mask(frame, 1)], cores=2)
    assert np.array_equal(pair.found(), whole)


@pytest.mark.slow
def test_a_prompt_beats_a_guess_and_then_the_newer_object_wins(pair):
    pair.result.mark_object("old", masks=[pair.mask(0, 1, 2)])
    shown = pair.result.preview_object("new", 8, masks=[pair.mask(8, 2)])
    pair.result.mark_object("new", masks=[pair.mask(8, 2)])
    pair.result.mark_object("old", clicks=[pair.click(3, 1)])
    assert pair.result.objects.names == ["old", "new"]
    assert np.array_equal(shown, pair.found("new")[8])
    assert not (pair.found("old") & pair.found("new")).any()
    assert pair.scores(1, 2, name="old")[0] == 1
    assert pair.scores(2, name="new")[4:].min() > 0.8
    assert np.array_equal(pair.result.preview_object("old", 8), pair.found("old")[8])


@pytest.mark.slow
def test_a_label_map_makes_an_object_for_each_index(pair):
    names = pair.result.mark_object("pet", masks=[as_prompt(pair.truth[0], 0)])
    assert names == ["pet-1", "pet-2"]
    assert pair.scores(1, name="pet-1").min() > 0.88
    assert pair.scores(2, name="pet-2").min() > 0.8


@pytest.mark.slow
def test_a_mask_for_a_second_object_does_not_end_the_first(pair):
    first, second = (pair.truth[t] * (pair.truth[t] == index) for t, index in ((0, 1), (5, 2)))
    pair.result.mark_object("pet", masks=[as_prompt(first, 0), as_prompt(second, 5)])
    assert pair.scores(1, name="pet-1")[5:].min() > 0.88
    assert pair.scores(2, name="pet-2")[5:].min() > 0.8


@pytest.mark.slow
def test_progress_rises_to_the_end_and_cancelling_keeps_the_earlier_object(pair):
    seen = []
    pair.result.mark_object("it", masks=[pair.mask(5, 1)], progress=seen.append)
    assert [now.fraction for now in seen] == sorted(now.fraction for now in seen)
    assert (seen[-1].fraction, seen[-1].frames_done, seen[-1].frames_total) == (1, 16, 16)
    before = pair.found()
    with pytest.raises(ZeroDivisionError):
        pair.result.mark_object("it", clicks=[pair.click(9, 2)], progress=lambda _: 1 / 0)
    assert np.array_equal(pair.found(), before)
    assert [path.name for path in (pair.result.folder / "objects").iterdir()] == ["it.zip"]


@pytest.mark.parametrize(
    ("name", "prompts", "code"),
    [
        ("../it", {"clicks": [{"x": 1, "y": 1}]}, "bad_object_name"),
        ("it\n", {"clicks": [{"x": 1, "y": 1}]}, "bad_object_name"),
        ("it", {"clicks": [{"frame": 16, "x": 1, "y": 1}]}, "frame_out_of_range"),
        ("it", {"clicks": [{"x": 192, "y": 1}]}, "bad_prompt"),
        ("it", {"boxes": [{"left": 0, "top": 112, "width": 5, "height": 5}]}, "bad_prompt"),
        ("it", {"masks": [{"png": "AAAA"}]}, "bad_mask"),
        ("it", {"clicks": [{"x": 1, "y": 1}], "tracker": "sam2"}, "tracker_unavailable"),
    ],
)
def test_bad_prompts_are_refused_with_their_cause(pair, monkeypatch, name, prompts, code):
    monkeypatch.setenv("SEGCORE_SAM2", "off")
    assert refusal(pair.result.mark_object, name, **prompts).code == code
    assert pair.result.objects.names == []


def test_an_object_must_be_shown_somewhere():
    with pytest.raises(ValidationError, match="a click that adds"):
        Prompts(clicks=[{"x": 1, "y": 1, "add": False}])


def test_names_that_differ_only_in_case_are_refused(pair):
    pair.result.mark_object("cat", masks=[pair.mask(0, 1)])
    assert (
        "only in case" in refusal(pair.result.mark_object, "Cat", masks=[pair.mask(0, 1)]).message
    )


def test_a_damaged_or_later_file_is_named_and_can_be_deleted(pair):
    path = pair.result.folder / "objects" / "it.zip"
    path.parent.mkdir()
    with ZipFile(path, "w") as archive:
        archive.writestr("object.json", json.dumps({"format_version": 3}))
    assert refusal(pair.result.object_mask, "it", 0).code == "unsupported_format"
    path.write_bytes(path.read_bytes()[:60])
    assert "it.zip is damaged" in refusal(pair.result.object_mask, "it", 0).message
    pair.result.delete_object("it")
    assert refusal(pair.result.delete_object, "it").code == "no_object"


def test_a_users_own_zip_is_no_object_and_is_left_alone(pair):
    path = pair.result.folder / "objects" / "mine.zip"
    path.parent.mkdir()
    with ZipFile(path, "w") as archive:
        archive.writestr("000000.png", "a matte")
    assert pair.result.objects.names == []
    assert "not an object" in refusal(pair.result.delete_object, "mine").message
    assert (
        "not an object" in refusal(pair.result.mark_object, "mine", masks=[pair.mask(0, 1)]).message
    )
    assert path.is_file()


def test_a_box_is_clipped_on_every_side(pair):
    box = {"left": 0, "top": 0, "width": 192, "height": 90}
    wider = {"left": -4, "top": -9, "width": 300, "height": 99}
    masks = [pair.result.preview_object("it", 0, boxes=[one]) for one in (box, wider)]
    assert masks[0].any() and np.array_equal(*masks)


def test_an_old_transformers_leaves_auto_with_graph(monkeypatch):
    monkeypatch.setenv("SEGCORE_SAM2", "weights")
    versions = {"torch": (2, 13), "transformers": (4, 57)}
    monkeypatch.setattr("segcore.objects.trackers._version", versions.get)
    assert available_trackers() == ("graph",)
    versions["transformers"] = (5, 100)
    assert available_trackers() == ("graph", "sam2")


def test_auto_takes_the_best_tracker_but_keeps_an_objects_own(monkeypatch):
    assert choose_tracker("auto", ("graph", "sam2")) == "sam2"
    assert choose_tracker("auto", ("graph", "sam2"), earlier="graph") == "graph"
    assert choose_tracker("auto", ("graph",), earlier="sam2") == "graph"
    assert "segcore[sam2]" in refusal(choose_tracker, "sam2", ("graph",)).message
    monkeypatch.setenv("SEGCORE_SAM2", "off")
    assert available_trackers() == ("graph",)


@pytest.mark.slow
def test_a_scheduler_loads_neither_the_engine_nor_torch():
    code = (
        "import sys, segcore.pipeline.objects, segcore.objects.trackers as trackers;"
        "trackers.available_trackers(); print(sorted({'torch', 'numba', 'cv2'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.slow
def test_the_command_marks_corrects_lists_and_deletes(pair, tmp_path):
    def command(*arguments):
        words = ["object", pair.result.folder, *arguments]
        return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)

    (tmp_path / "mask.png").write_bytes(label_map(pair.thing(1, 2)[3]))
    assert command("it", "--mask", tmp_path / "mask.png", "--mask-frame", 3).exit_code == 0
    assert pair.scores(1, 2)[3] == 1
    assert command("it", "--remove", "{frame},{x},{y}".format(**pair.click(12, 2))).exit_code == 0
    assert pair.scores(1)[12:].min() > 0.88
    assert command().stdout == "it: in 16 of 16 frames, tracked by graph, prompted on 3, 12\n"
    assert "FRAME,LEFT,TOP,WIDTH,HEIGHT" in command("it", "--box", "1,2,3").stderr
    assert command("it", "--delete").exit_code == 0
    assert pair.result.objects.names == []
