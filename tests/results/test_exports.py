import shutil
import threading
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.mask import encode

from segcore.errors import ResultError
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


@pytest.mark.parametrize("name", ["supervoxels.zip", "objects/cat.zip", "objects/new.zip"])
def test_a_zip_does_not_take_the_place_of_supervoxels_or_objects(known, tmp_path, name):
    folder = shutil.copytree(known.result.folder, tmp_path / "out")
    (folder / "objects").mkdir(exist_ok=True)
    for kept in ("supervoxels.zip", "objects/cat.zip"):
        (folder / kept).write_bytes(b"kept")
    with pytest.raises(ResultError, match="Choose another name"):
        Result.open(folder).export({"kind": "labels"}, folder / name)
    assert [file.read_bytes() for file in folder.rglob("*.zip")] == [b"kept"] * 2
