"""Exports of stored objects, whose masks are known exactly."""

import json
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from segcore.errors import ResultError
from segcore.formats import objects
from segcore.results.result import Result
from tests.results.support import decode
from tests.results.test_matte import run


def store_object(result, name, masks, created=0):
    """Give a result an object with just these masks."""
    record = objects.ObjectRecord(
        engine_version="test",
        name=name,
        tracker="graph",
        created=created,
        footage=objects.footage_key(result.manifest),
        width=result.manifest.width,
        height=result.manifest.height,
        shown_frames=[],
        corrected_frames=[],
    )
    runs = [*map(objects.to_runs, masks), *[objects.NO_RUNS] * (-len(masks) % objects.BLOCK)]
    starts = range(0, len(runs), objects.BLOCK)
    blocks = enumerate(runs[start : start + objects.BLOCK] for start in starts)
    path = result.folder / objects.object_file(name)
    path.parent.mkdir(exist_ok=True)
    objects.write_object(path, record, "{}", blocks, {})


@pytest.fixture(scope="module")
def marked(known, tmp_path_factory):
    """A result with the objects `cat` and `ring`, and their indices."""
    result = Result.open(
        shutil.copytree(known.result.folder, tmp_path_factory.mktemp("of") / "out")
    )
    y, x = np.indices(known.thing.shape[1:])
    ring = np.stack([(abs(np.hypot(x - 165, y - 100) - 16) < 6) & (t >= 4) for t in range(24)])
    store_object(result, "cat", known.thing)
    store_object(result, "ring", ring, created=1)
    return result, known.thing + 2 * ring


def test_a_hard_matte_is_the_objects_masks_and_needs_no_source(marked, tmp_path):
    result, indices = marked
    result = Result.open(result.folder, source=tmp_path / "gone.mkv")
    for names, truth in [(["ring"], indices == 2), (["ring", "cat"], indices > 0)]:
        path = result.export({"kind": "matte", "objects": names}, tmp_path / "matte.mkv")
        assert np.array_equal(decode(path, "gray")[0], 255 * truth)


def test_all_objects_as_indices(marked, tmp_path):
    result, indices = marked
    path = result.export({"kind": "matte", "form": "indices"}, tmp_path / "objects.mkv")
    assert np.array_equal(decode(path, "gray")[0], indices)
    spec = {"kind": "matte", "form": "palette", "objects": ["ring", "cat"]}
    with ZipFile(result.export(spec, tmp_path / "objects.zip")) as archive:
        assert json.loads(archive.read("objects.json")) == {"1": "ring", "2": "cat"}
        image = Image.open(archive.open("000009.png"))
        assert np.array_equal(np.asarray(image), np.array([0, 2, 1])[indices[9]])
        assert image.getpalette()[:12] == [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]


@pytest.mark.filterwarnings("ignore:__array__")  # pycocotools under NumPy 2.
@pytest.mark.parametrize(("polygons", "least"), [(False, 1), (True, 0.96)])
def test_coco_by_object(marked, tmp_path, polygons, least):
    result, indices = marked
    spec = {"kind": "coco", "by_object": True, "polygons": polygons}
    coco = COCO(result.export(spec, tmp_path / "coco.json"))
    assert {id_: each["name"] for id_, each in coco.cats.items()} == {1: "cat", 2: "ring"}
    assert list(coco.anns) == list(range(1, 24 + 20 + 1))
    for annotation in coco.anns.values():
        truth = indices[annotation["image_id"]] == annotation["category_id"]
        found = coco.annToMask(annotation) > 0
        assert isinstance(annotation["segmentation"], list) == polygons
        assert (found & truth).sum() / (found | truth).sum() >= least
        assert annotation["area"] == truth.sum()


@pytest.mark.parametrize("kind", ["matte", "coco"])
def test_a_missing_object_is_named(marked, known, tmp_path, kind):
    with pytest.raises(ResultError, match=r"no object 'dog'\. Its objects are cat, ring"):
        marked[0].export({"kind": kind, "objects": ["dog"]}, tmp_path / "file")
    everything = {"form": "indices"} if kind == "matte" else {"by_object": True}
    with pytest.raises(ResultError, match="has no objects"):
        known.result.export({"kind": kind, **everything}, tmp_path / "file")


def test_the_command_line(marked, tmp_path):
    result, indices = marked
    run(result.folder, "matte", "--form", "indices", "--last-frame", 5, "-o", tmp_path / "all")
    assert np.array_equal(Image.open(tmp_path / "all" / "000005.png"), indices[5])
    options = "--object cat --form rgba --edge hard --last-frame 0"
    run(result.folder, "matte", *options.split(), "-o", tmp_path / "cat")
    assert np.array_equal(
        np.asarray(Image.open(tmp_path / "cat" / "000000.png"))[..., 3] > 0, indices[0]
    )
    run(result.folder, "coco", "--object", "ring", "--polygons", "-o", tmp_path / "ring.json")
    assert json.loads((tmp_path / "ring.json").read_text())["categories"] == [
        {"id": 1, "name": "ring"}
    ]
    options = "--background 0000ff --foreground cat --last-frame 0"
    run(result.folder, "render", *options.split(), "-o", tmp_path / "blue.mp4")
    assert decode(tmp_path / "blue.mp4")[0][0, 5, 5] == pytest.approx((0, 0, 255), abs=4)
