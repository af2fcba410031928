"""Soft mattes and cut-outs, as they are exported."""

import io
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from segcore.evaluation.sample import Motion, flat, photo
from segcore.evaluation.soft_scenes import SoftScene, hairy
from segcore.results.exports import workflow
from segcore.results.mattes import Mattes
from segcore.results.result import Result
from segcore.results.still import still
from tests.results.support import decode, write_result, write_source
from tests.results.test_object_exports import store_object

CAT = hairy(photo("chelsea", (80, 80)), (215, 170, 110), 10, Motion((45, 48), (1, 0)))
SCENE = SoftScene(flat((40, 190, 70), (128, 96)), CAT, noise=1)


def with_thing(folder, pictures, masks):
    source = write_source(folder / "in.mkv", pictures)
    result = write_result(source, np.ones(np.shape(masks), np.int32), folder / "out")
    store_object(result, "thing", masks)
    return result


def exported(result, path, **fields):
    spec = {"kind": "matte", "objects": ["thing"], "form": "rgba"} | fields
    with ZipFile(result.export(spec, path / "frames.zip")) as archive:
        return np.stack([Image.open(archive.open(name)) for name in archive.namelist()])


@pytest.fixture(scope="module")
def cat(tmp_path_factory):
    pictures, alphas, _ = map(np.stack, zip(*map(SCENE.render, range(34)), strict=True))
    masks = gaussian_filter(alphas, (0, 1.5, 1.5)) > 0.5
    return with_thing(tmp_path_factory.mktemp("cat"), pictures, masks), alphas, masks


def test_cut_outs_are_soft_and_mattes_hard_unless_told_otherwise(cat, tmp_path):
    result, alphas, masks = cat
    soft = exported(result, tmp_path, last_frame=2)[..., 3]
    assert np.abs(soft / 255 - alphas[:3]).sum() < np.abs(masks - alphas)[:3].sum() / 2
    assert np.array_equal(exported(result, tmp_path, last_frame=2, form="png"), 255 * masks[:3])
    hard = exported(result, tmp_path, last_frame=2, edge="hard")[..., 3]
    assert np.array_equal(hard, 255 * masks[:3])
    feathered = exported(result, tmp_path, last_frame=0, feather=8)[0, ..., 3]
    assert np.abs(feathered - gaussian_filter(255.0 * masks[0], 2)).max() < 4
    inverse = exported(result, tmp_path, last_frame=2, form="png", edge="soft", invert=True)
    assert np.array_equal(inverse, 255 - soft)


@pytest.mark.slow
def test_a_frame_is_the_same_alone_and_in_any_chunk(cat, tmp_path, monkeypatch):
    folder = cat[0].folder
    whole = exported(Result.open(folder), tmp_path)
    monkeypatch.setattr(workflow, "_LONGEST_SECONDS", 1e-6)
    assert np.array_equal(exported(Result.open(folder), tmp_path, first_frame=1), whole[1:])
    for frame in (17, 0, 33):
        png = still(Result.open(folder), frame, "cutout", object=["thing"])
        assert np.array_equal(Image.open(io.BytesIO(png)), whole[frame])


def test_a_single_frame_sees_that_an_object_has_changed(tmp_path):
    picture, alpha, _ = SCENE.render(0)
    result = with_thing(tmp_path, [picture], [alpha > 0.5])
    before = still(result, 0, "matte", object=["thing"])
    store_object(result, "thing", [(alpha > 0.5) & (np.arange(128) < 45)])
    assert still(result, 0, "matte", object=["thing"]) != before


def test_a_repeated_frame_repeats_its_matte_unless_it_was_corrected(tmp_path):
    shown = [0, 0, 3, 3, 3, 6, 6, 9]
    frames = [replace(SCENE, noise=1 + n / 10).render(t) for n, t in enumerate(shown)]
    masks = [alpha > 0.5 for _, alpha, _ in frames]
    masks[6] = masks[6] & (np.arange(128) < 50)
    result = with_thing(tmp_path, [picture for picture, _, _ in frames], masks)
    held = result.manifest.frames.model_copy(update={"held": np.diff(shown, prepend=-1) == 0})
    result.manifest.model_copy(update={"frames": held}).write(result.folder / "manifest.json")
    alphas = exported(Result.open(result.folder), tmp_path)[..., 3]
    same = [np.array_equal(alphas[n], alphas[n - 1]) for n in range(1, 8)]
    assert same == [True, False, True, True, False, False, False]
    assert not alphas[6, :, 75:].any()


@pytest.mark.parametrize("edge", ["soft", "hard"])
def test_a_sources_own_alpha_is_kept(tmp_path, edge):
    y, x = np.indices((96, 160))
    discs = [(1 - np.hypot(x - centre, y - 48) / 30).clip(0, 1) for centre in (40, 120)]
    own, other = (np.rint(230 * np.minimum(2 * disc, 1)).astype(np.uint8) for disc in discs)
    rgba = np.dstack([photo("chelsea", (160, 96)), own + other])
    result = with_thing(tmp_path, [rgba] * 2, [own > 127 + 40 * (y > 48)] * 2)
    found = exported(result, tmp_path, edge=edge)[0]
    assert np.array_equal(found[..., 3], own)
    assert np.array_equal(found[own > 0], rgba[own > 0])
    assert (Mattes.of_objects(result, ["thing"], edge).coverage(0)[own > 0] == 255).all()


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 16384), (16384, 1)])
def test_a_matte_one_pixel_thin(tmp_path, size):
    mask = (np.arange(16384) // 2048 == 3).reshape(size[::-1])
    rgb = np.where(mask[..., None], (200, 40, 40), (20, 60, 200)).astype(np.uint8)
    Image.fromarray(rgb).save(tmp_path / "in.png")
    result = write_result(
        tmp_path / "in.png", np.ones((1, *mask.shape), np.int32), tmp_path / "out"
    )
    store_object(result, "thing", [mask])
    spec = {"kind": "matte", "clicks": [{"x": 0, "y": 0}], "edge": "soft"}
    assert decode(result.export(spec, tmp_path / "own.mkv"), "gray")[0].all()
    assert np.array_equal(exported(result, tmp_path)[0, ..., 3] > 127, mask)
    for form, name in [("mp4", "a.mp4"), ("prores", "a.mov"), ("webm", "a.webm")]:
        spec = {"kind": "matte", "objects": ["thing"], "form": form}
        assert len(decode(result.export(spec, tmp_path / name))[0]) == 1
