import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import resvg_py
from PIL import Image

from segcore.errors import ResultError
from segcore.results.exports.svg_points import points_text
from segcore.results.exports.vectors import svg_document
from segcore.results.result import Result
from tests.results.support import as_ids, blobs, write_result, write_source


def rasterise(svg, zoom=1):
    png = resvg_py.svg_to_bytes(svg_string=svg, zoom=zoom)
    return np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGBA"))


def id_palette(count):
    return np.arange(count + 1, dtype="<i4").view(np.uint8).reshape(-1, 4)[:, :3]


@pytest.mark.parametrize("count", [5, 60])
def test_svg_agrees_with_the_labels_and_has_no_gap(count):
    labels = blobs((320, 200), count)
    svg = svg_document(labels, id_palette(count))
    assert (as_ids(rasterise(svg)[..., :3]) == labels).mean() > 0.98
    assert (rasterise(svg, zoom=3)[..., 3] == 255).all()


def test_svg_paths_do_not_overlap_and_keep_holes():
    labels = blobs((160, 100), 20)
    labels[20:60, 20:60], labels[30:50, 30:50], labels[38:42, 38:42] = 21, 0, 21
    svg = svg_document(labels, np.zeros((22, 3), np.uint8))
    layers = rasterise(svg.replace("<path", '<path opacity="0.5"'), zoom=2)[::2, ::2, 3]
    assert layers.max() <= 128
    assert ((layers > 0) == (labels > 0)).mean() > 0.998


def test_points_are_written_in_runs_either_way():
    points = np.array([[0, -0.04], [-0.5, 10], [99.96, -1234.56]], np.float32)
    runs, marks = np.array([[0, 3], [1, 0], [2, -2]]), np.array(list(b"C?Z"), np.uint8)
    assert points_text(points, runs, marks) == "0,0 -0.5,10 100,-1234.6C100,-1234.6 -0.5,10Z"
    assert points_text(points, runs[:1], marks, in_tenths=True) == "0,0 -5,100 1000,-12346C"


def test_svg_of_a_transparent_frame_has_no_path():
    assert len(ElementTree.fromstring(svg_document(np.zeros((4, 6), np.int32), id_palette(0)))) == 0


def test_svg_of_noise_still_closes_every_ring():
    labels = np.random.default_rng(0).integers(1, 4, (12, 17), dtype=np.int32)
    picture = rasterise(svg_document(labels, id_palette(3)), zoom=5)[2::5, 2::5]
    assert (as_ids(picture[..., :3]) == labels).mean() > 0.9


def test_svg_draws_a_disc_with_a_few_curves():
    y, x = np.indices((100, 100))
    svg = svg_document((np.hypot(x - 49.5, y - 49.5) < 40).astype(np.int32), id_palette(1))
    assert len(re.findall(r"[\d.]+,[\d.]+", svg)) < 80
    y, x = np.indices((800, 800)) / 8
    wrong = (rasterise(svg, zoom=8)[..., 3] > 0) != (np.hypot(x - 50, y - 50) < 40)
    assert np.abs(np.hypot(x - 50, y - 50)[wrong] - 40).max() < 0.7


def test_svg_export_names_and_colours_its_paths(known, tmp_path):
    spec = {"kind": "svg", "regions": 2, "colours": {70000: "#FF8800"}, "first_frame": 23}
    folder = known.result.export(spec, tmp_path / "svg")
    paths = ElementTree.parse(folder / "000023.svg").findall("{*}path")
    wall = "#" + bytes(known.result.level(2)[1].colour).hex()
    assert {path.get("data-id"): path.get("fill") for path in paths} == {
        "1": wall,
        "70000": "#ff8800",
    }


def test_svg_ink_is_the_line_layer_and_needs_no_source_to_be_left_out(known, tmp_path):
    frame = {"first_frame": 0, "last_frame": 0, "line_colour": "#ff00ff", "line_width": 2}
    svg = (
        known.result.export({"kind": "svg", **frame}, tmp_path / "svg") / "000000.svg"
    ).read_text()
    drawn = rasterise(re.sub("<path.*", "", svg))[..., 3]
    lines = known.result.export({"kind": "lines", **frame}, tmp_path / "lines") / "000000.png"
    wanted = np.asarray(Image.open(lines))[..., 3]
    assert np.corrcoef(drawn.ravel(), wanted.ravel())[0, 1] > 0.9

    with pytest.raises(ResultError, match="needs the source"):
        Result.open(known.result.folder, tmp_path / "typo.mkv").export(
            {"kind": "svg"}, tmp_path / "a"
        )
    source = write_source(tmp_path / "in.mkv", known.pictures[:1])
    moved = write_result(source, known.labels[:1], tmp_path / "out")
    inked = (moved.export({"kind": "svg", **frame}, tmp_path / "before") / "000000.svg").read_text()
    source.unlink()
    moved = Result.open(moved.folder)
    plain = moved.export({"kind": "svg", **frame}, tmp_path / "plain") / "000000.svg"
    assert plain.read_text() == re.sub("(?s)<g .*</g>\n", "", inked) != inked
    with pytest.raises(ResultError, match="needs the source"):
        moved.export({"kind": "svg", "ink": True}, tmp_path / "inked")
