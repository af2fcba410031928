import io
import json
import re
import shutil
import threading
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
import resvg_py
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.mask import encode
from skimage.graph import RAG
from skimage.measure import regionprops

from segcore.errors import ResultError
from segcore.results.exports.vectors import svg_document
from segcore.results.result import Result
from tests.results.support import as_ids, blobs, write_result, write_source

KINDS = {
    "render": "mp4",
    "matte": "mkv",
    "labels": "zip",
    "coco": "json",
    "svg": "zip",
    "tracks": "json",
}


def spec_of(kind):
    return {"kind": kind} | ({"ids": [1]} if kind == "matte" else {})


def rasterise(svg, zoom=1):
    png = resvg_py.svg_to_bytes(svg_string=svg, zoom=zoom)
    return np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGBA"))


def id_palette(count):
    return np.arange(count + 1, dtype="<i4").view(np.uint8).reshape(-1, 4)[:, :3]


def test_label_pngs_in_a_zip_or_a_folder(known, tmp_path):
    spec = {"kind": "labels", "first_frame": 9, "last_frame": 12}
    folder = known.result.export(spec, tmp_path / "new/frames")
    with ZipFile(known.result.export(spec, tmp_path / "labels.zip")) as archive:
        assert archive.namelist() == [f"{frame:06d}.png" for frame in range(9, 13)]
        for name, labels in zip(archive.namelist(), known.labels[9:], strict=False):
            assert np.array_equal(as_ids(np.asarray(Image.open(archive.open(name)))), labels)
            assert (folder / name).read_bytes() == archive.read(name)


def test_coco_is_what_pycocotools_would_write(tmp_path):
    labels = np.stack([blobs((97, 61), 12, seed) for seed in range(2)] + [np.full((61, 97), 5)])
    source = write_source(tmp_path / "in.mkv", np.zeros((3, 61, 97, 3), np.uint8))
    result = write_result(source, labels, tmp_path / "out")
    coco = COCO(result.export({"kind": "coco"}, tmp_path / "coco.json"))
    assert [image["time"] for image in coco.loadImgs(coco.getImgIds())] == [0, 0.04, 0.08]
    for frame, truth in enumerate(labels):
        annotations = coco.loadAnns(coco.getAnnIds(imgIds=[frame]))
        assert [each["region_id"] for each in annotations] == np.unique(truth).tolist()
        for annotation in annotations:
            mask = truth == annotation["region_id"]
            y, x = np.nonzero(mask)
            assert (
                annotation["segmentation"]["counts"]
                == encode(np.asfortranarray(mask))["counts"].decode()
            )
            assert annotation["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
            assert annotation["area"] == len(x)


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
    paths = ElementTree.parse(folder / "000023.svg").getroot()
    wall = "#" + bytes(known.result.level(2)[1].colour).hex()
    assert {path.get("data-id"): path.get("fill") for path in paths} == {
        "1": wall,
        "70000": "#ff8800",
    }


def test_tracks_match_scikit_image_and_the_true_motion(known, tmp_path):
    spec = {"kind": "tracks", "first_frame": 12, "last_frame": 14}
    frames = json.loads(known.result.export(spec, tmp_path / "tracks.json").read_text())["frames"]
    assert [frame["time"] for frame in frames] == pytest.approx(known.times[12:15])
    for t, frame in enumerate(frames, 12):
        graph = RAG(known.labels[t], connectivity=1)
        wanted = regionprops(known.labels[t], known.pictures[t])
        for row, region in zip(frame["regions"], wanted, strict=True):
            top, left, bottom, right = region.bbox
            assert (row["id"], row["area"]) == (region.label, region.area)
            assert row["box"] == [left, top, right - left, bottom - top]
            assert row["centroid"] == pytest.approx(region.centroid[::-1], abs=0.01)
            assert row["colour"] == pytest.approx(region.intensity_mean, abs=0.51)
            assert row["neighbours"] == sorted(graph[region.label])
            points = np.column_stack([region.coords[:, ::-1], np.ones(len(region.coords))])
            error = np.reshape(row["motion"], (2, 3)) - known.scene.affine(int(row["id"] > 3), t)
            assert np.linalg.norm(points @ error.T, axis=1).mean() < 0.4


def test_tracks_have_no_motion_out_of_a_shot(known, tmp_path):
    path = known.result.export({"kind": "tracks", "first_frame": 23}, tmp_path / "tracks.json")
    (frame,) = json.loads(path.read_text())["frames"]
    assert [row["motion"] for row in frame["regions"]] == [None] * 5


@pytest.mark.parametrize("kind", KINDS)
def test_progress_reaches_the_end_and_cancelling_leaves_nothing(known, tmp_path, kind):
    def cancel(progress):
        if progress.fraction > 0.6:
            raise KeyboardInterrupt

    path, seen, threads = tmp_path / f"file.{KINDS[kind]}", [], set(threading.enumerate())
    known.result.export(spec_of(kind), path, seen.append)
    fractions = [progress.fraction for progress in seen]
    assert fractions == sorted(fractions)
    assert (fractions[-1], seen[-1].frames_done, seen[-1].frames_total) == (1, 24, 24)
    whole = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        known.result.export(spec_of(kind), path, cancel)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [whole]
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (41, 9)])
def test_every_export_takes_one_tiny_half_transparent_frame(tmp_path, size):
    rgba = np.full((1, size[1], size[0], 4), 255, np.uint8)
    rgba[:, 1:, 1:, 3] = 0
    source = write_source(tmp_path / "in.mkv", rgba)
    result = write_result(source, np.ones(rgba.shape[:3], np.int32), tmp_path / "out")
    for kind, suffix in KINDS.items():
        assert result.export(spec_of(kind), tmp_path / f"{kind}.{suffix}").stat().st_size
    for style in ("keyframe", "ids", "outlines", "cartoon"):
        assert result.export({"kind": "render", "style": style}, tmp_path / "a.mp4").stat().st_size


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"kind": "coco", "last_frame": 24}, "no frame 24"),
        ({"kind": "render", "key_frame": 99}, "no frame 99"),
        ({"kind": "svg", "colours": {4: "#000000"}}, "no region 4"),
        ({"kind": "matte", "ids": [12], "regions": 2}, "part of region 70000"),
        ({"kind": "matte", "clicks": [{"x": 192, "y": 0}]}, "outside the 192×128 frame"),
        ({"kind": "matte", "masks": [{"png": "AAAA"}]}, "not a readable"),
    ],
)
def test_what_cannot_be_exported_is_refused(known, tmp_path, spec, words):
    with pytest.raises(ResultError, match=words):
        known.result.export(spec, tmp_path / "file")


def test_an_export_destroys_nothing_that_it_needs_or_did_not_name(known, tmp_path):
    (tmp_path / "mine.txt").touch()
    for kind, path, words in [
        ("matte", known.source, "is the source"),
        ("render", known.result.folder / "regions.mp4", "file of the result"),
        ("labels", tmp_path, "empty folder"),
        ("render", tmp_path / "mine.txt", "must end in .mp4"),
    ]:
        with pytest.raises(ResultError, match=words):
            known.result.export(spec_of(kind), path)


def test_a_moved_or_changed_source_is_named(known, tmp_path):
    source = shutil.copy(known.source, tmp_path / "before.mkv")
    write_result(source, known.labels, tmp_path / "out")
    moved = source.rename(tmp_path / "after.mkv")

    def export(kind, **where):
        path = tmp_path / f"file.{KINDS[kind]}"
        return Result.open(tmp_path / "out", **where).export({"kind": kind}, path)

    with pytest.raises(ResultError, match=r"not at .*before\.mkv.*--source"):
        export("render")
    assert export("labels").exists()
    assert export("render", source=moved).exists()
    write_source(source, known.pictures[:5])
    with pytest.raises(ResultError, match="no longer the video"):
        export("tracks")
    with pytest.raises(ResultError, match="gives 5 frames, not 24"):
        export("tracks", source=source)
    with pytest.raises(ResultError, match="is 192×64, not 192×128"):
        export("tracks", source=write_source(source, known.pictures[:, :64].copy()))
