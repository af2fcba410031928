import json

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from app.cli.evaluate import evaluate
from segcore.evaluation.sample import Motion, Scene, Sprite, photo, write_scene
from segcore.formats.shots import ShotHierarchy
from segcore.params import Params
from segcore.video.reader import VideoReader
from tests.results.given_labels import write_given_labels

CAT = Sprite(photo("chelsea", (80, 80)), Motion((99.5, 99.5), (4, 2)))
SCENE = Scene((320, 240), Sprite(photo("gravel", (320, 240)), Motion((159.5, 119.5))), (CAT,))


@pytest.fixture
def run(tmp_path):
    """Evaluates a result whose labels are the truth, with a needless cut in the background."""
    write_scene(tmp_path / "in.mp4", SCENE, 6)
    (tmp_path / "truth").mkdir()
    for t in (0, 2, 5):
        Image.fromarray(np.uint8(255 * SCENE.render(t)[1])).save(tmp_path / "truth" / f"{t:05}.png")

    def run(*options, shrink=1, start=None, then=lambda: None):
        params = Params(outputs=("labels",), max_size=320 // shrink, start=start)
        colours = np.zeros((4, 3), np.uint8)
        with VideoReader(tmp_path / "in.mp4", max_size=params.max_size, start=start) as reader:
            labels = [SCENE.render(frame.source_index)[1] + 1 for frame in reader.frames()]
        for frame in labels:
            frame[:, 280:] = 3
        shots = [ShotHierarchy(0, len(labels) - 1, 3, np.int32([[1, 3]]), np.float32([2]))]
        labels = [frame[::shrink, ::shrink] for frame in labels]
        write_given_labels(tmp_path / "in.mp4", labels, tmp_path / "out", params, colours, shots)
        then()
        app = typer.Typer()
        app.command()(evaluate)
        arguments = [tmp_path / "out", tmp_path / "truth", *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run


def test_text_and_plot(run, tmp_path):
    output = run("--plot", tmp_path / "f.svg").output
    assert "Truth for 3 of 6 frames; 00000.png is frame 0" in output
    assert "precision 0.568" in output  # 316 pixels round the cat are right, 240 of the cut wrong.
    assert "recall 1.000" in output
    assert "F-measure (0.72" in (tmp_path / "f.svg").read_text()


def test_a_coarser_level_is_the_truth_itself(run):
    report = json.loads(run("--json", "--regions", 2).stdout)
    assert [report[name] for name in ("boundary_f", "volume_f", "object_iou", "pick_iou")] == [
        1
    ] * 4
    assert (report["regions"], report["ids"], report["specks"]) == (2, 2, 0)
    assert report["flicker"] < 0.5
    assert [(row["frame"], row["f"]) for row in report["frames"]] == [(0, 1), (2, 1), (5, 1)]


def test_a_small_result_of_a_part_is_scored_against_the_sources_truth(run):
    report = json.loads(run("--json", shrink=2, start=2 / 24).stdout)
    assert [(row["frame"], row["file"]) for row in report["frames"]] == [
        (0, "00002.png"),
        (3, "00005.png"),
    ]
    assert report["object_iou"] == report["berkeley"]["recall"] == 1


def test_without_the_source_the_other_figures_remain(run, tmp_path):
    report = json.loads(run("--json", then=(tmp_path / "in.mp4").unlink).stdout)
    assert (report["flicker"], report["colour_error"], report["pick_iou"]) == (None, None, 1)
    assert "--source" in report["notes"][0]


def test_a_plot_that_cannot_be_written_is_refused_before_scoring(run):
    outcome = run("--plot", "f.txt")
    assert outcome.exit_code == 2
    assert "must end in" in outcome.output
