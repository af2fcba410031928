"""The learned tracker, with its real weights."""

import os
import subprocess
import sys

import numpy as np
import pytest

from segcore import SegcoreError
from segcore._util import serialization
from segcore.objects.cues.window import bounding_box
from segcore.objects.interface import TrackerPicture
from segcore.objects.loading import load_tracker
from tests.objects.scenes import Clip, cat, render

pytest.importorskip("torch")
pytest.importorskip("transformers")
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _switched_on(monkeypatch):
    if os.environ.get("SEGCORE_SAM2") == "off":
        monkeypatch.delenv("SEGCORE_SAM2")


def test_auto_follows_a_box_both_ways_across_steps_and_takes_a_correction(pair, short_steps):
    sides = zip(("left", "top", "width", "height"), bounding_box(pair.thing(1)[7]), strict=True)
    boxes = [dict(sides, frame=7)]
    shown = pair.result.preview_object("it", 7, boxes=boxes)
    pair.result.mark_object("it", boxes=boxes, cores=1)
    assert pair.result.objects.records["it"].tracker == "sam2"
    assert np.array_equal(shown, pair.found()[7])
    assert pair.scores(1).min() > 0.88

    clicks = [pair.click(12, 2)]
    shown = pair.result.preview_object("it", 12, clicks=clicks)
    pair.result.mark_object("it", clicks=clicks, cores=1)
    assert np.array_equal(shown, pair.found()[12])
    assert pair.scores(1, 2)[11:].min() > 0.88


def test_one_click_shows_a_whole_thing(pair):
    shown = pair.result.preview_object("it", 0, clicks=[pair.click(0, 2)])
    assert (shown ^ pair.thing(2)[0]).sum() < 0.2 * pair.thing(2)[0].sum()


def test_it_does_not_move_on_to_its_twin_when_it_has_left(tmp_path):
    clip = Clip.of(tmp_path, *render(cat((150, 40), (9, 0)), cat((50, 70), (1, 0)), frames=13))
    clip.result.mark_object("it", masks=[clip.mask(0, 1)], cores=1)
    assert clip.scores(1)[:3].min() > 0.88
    assert not clip.found()[-4:].any()


def test_its_state_stops_growing():
    pictures, truth = render(cat((50, 60)), frames=17)
    first, *later = (
        TrackerPicture(rgb, ids, None) for rgb, ids in zip(pictures, truth, strict=True)
    )
    tracker = load_tracker("sam2")
    states = [s for _, s in tracker.follow(tracker.start(first, truth[0] > 0, None), first, later)]
    sizes = [sum(array.nbytes for array in serialization.pack(s).values()) for s in states[7:]]
    assert len(set(sizes)) == 1


def test_a_folder_without_weights_is_named(monkeypatch, tmp_path):
    from segcore.objects.sam2.weights import weights_folder

    monkeypatch.setenv("SEGCORE_SAM2", str(tmp_path))
    with pytest.raises(SegcoreError, match=r"config\.json"):
        weights_folder()


def test_auto_takes_graph_where_the_weights_cannot_be_fetched(pair, tmp_path):
    def mark(*options):
        words = ["object", str(pair.result.folder), "it", "--box", "0,26,36,48,48", *options]
        command = [sys.executable, "-c", "from app.cli import cli; cli()", *words]
        offline = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "SEGCORE_SAM2": ""}
        return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)

    done = mark()
    assert "tracked by graph" in done.stdout
    assert "SEGCORE_SAM2" in done.stderr
    refused = mark("--tracker", "sam2")
    assert refused.returncode and "could not be fetched" in refused.stderr
