import base64
import io
from zipfile import ZipFile

import av
import numpy as np
import pytest
import typer
from PIL import Image
from scipy.ndimage import binary_dilation, gaussian_filter
from typer.testing import CliRunner

from app.cli.export import export
from segcore.errors import ResultError
from segcore.evaluation.sample import Motion, Scene, Sprite, ellipse, photo
from tests.results.support import beep_time, decode, shot, write_result, write_source


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()


def mask_on(frame, pixels):
    return {"frame": frame, "png": encoded(Image.fromarray(pixels))}


def matte(result, folder, **spec):
    return decode(result.export({"kind": "matte", **spec}, folder / "matte.mkv"), "gray")[0]


@pytest.mark.parametrize("frame", [0, 11, 23])
def test_a_rough_mask_on_any_frame_finds_the_regions_that_join(known, tmp_path, frame):
    rough = np.roll(binary_dilation(known.thing[frame], iterations=3), 4, axis=1)
    found = matte(known.result, tmp_path, masks=[mask_on(frame, rough)])
    assert np.array_equal(found, 255 * known.thing)


def test_a_choice_reaches_a_range_that_lies_elsewhere(known, tmp_path):
    found = matte(known.result, tmp_path, masks=[mask_on(0, known.thing[0])], first_frame=20)
    assert np.array_equal(found > 0, known.thing[20:])


def test_clicks_add_and_remove(known, tmp_path):
    upper, lower = {"frame": 10, "x": 85, "y": 50}, {"frame": 10, "x": 85, "y": 80}
    assert np.array_equal(matte(known.result, tmp_path, clicks=[upper, lower]) > 0, known.thing)
    found = matte(known.result, tmp_path, clicks=[upper, lower, upper | {"add": False}])
    assert np.array_equal(found > 0, known.thing & (known.labels != 70000))
    assert np.array_equal(matte(known.result, tmp_path, clicks=[upper], regions=2) > 0, known.thing)


def test_ids_are_followed_unless_told_not_to(known, tmp_path):
    assert np.array_equal(matte(known.result, tmp_path, ids=[70000, 11]) > 0, known.thing)
    assert np.array_equal(matte(known.result, tmp_path, ids=[70000]) > 0, known.labels == 70000)
    found = matte(known.result, tmp_path, ids=[12], follow=False, invert=True)
    assert np.array_equal(found == 0, known.labels == 12)


def test_a_matte_ends_with_its_shot(known, tmp_path):
    labels = known.labels + 100 * (np.arange(24) >= 10)[:, None, None]
    result = write_result(known.source, labels, tmp_path / "out", [shot(0, 9), shot(10, 23)])
    masks = [mask_on(15, known.thing[15])]
    found = matte(result, tmp_path, masks=masks) > 0
    assert np.array_equal(found[10:], known.thing[10:])
    assert not found[:10].any()
    with pytest.raises(ResultError, match="not across a cut"):
        matte(result, tmp_path, masks=masks, last_frame=9)


def test_feathering_is_a_ramp_of_the_given_width(known, tmp_path):
    spec = {"kind": "matte", "ids": [70000], "regions": 2, "form": "png", "feather": 8}
    with ZipFile(known.result.export(spec, tmp_path / "matte.zip")) as archive:
        alpha = np.asarray(Image.open(archive.open("000004.png")))
    assert np.abs(alpha - gaussian_filter(255.0 * known.thing[4], 2)).max() < 4


@pytest.mark.parametrize(
    ("form", "name", "codec"), [("prores", "a.mov", None), ("webm", "a.webm", "libvpx-vp9")]
)
def test_cut_outs_have_alpha_colour_timing_and_sound(known, tmp_path, form, name, codec):
    spec = {"kind": "matte", "ids": [70000], "regions": 2, "form": form, "first_frame": 3}
    path = known.result.export(spec, tmp_path / name)
    rgba, times = decode(path, "rgba", codec)
    thing = known.thing[3:]
    assert ((rgba[..., 3] > 127) == thing).mean() > 0.999
    assert np.abs(rgba[thing][:, :3].astype(int) - known.pictures[3:][thing]).mean() < 6
    assert times == pytest.approx(known.times[3:] - known.times[3], abs=0.008)
    assert beep_time(path) == pytest.approx(0.5 - known.times[3], abs=0.015)


def run(*arguments):
    command = typer.Typer(rich_markup_mode=None)
    command.command()(export)
    return CliRunner().invoke(command, [str(argument) for argument in arguments])


def test_the_command_line(known, tmp_path):
    folder = known.result.folder
    Image.fromarray(known.thing[0]).save(tmp_path / "first.png")
    run(folder, "matte", "--mask", tmp_path / "first.png", "-o", tmp_path / "matte.mkv")
    pictures, times = decode(tmp_path / "matte.mkv", "gray")
    assert np.array_equal(pictures > 0, known.thing)
    assert times == pytest.approx(known.times)

    run(
        folder,
        "matte",
        "--ids",
        "11,1",
        "--click",
        "0,55,50",
        "--remove",
        "0,0,0",
        "-o",
        tmp_path / "m.mp4",
    )
    assert ((decode(tmp_path / "m.mp4")[0][..., 1] > 127) == known.thing).mean() > 0.999

    run(
        folder,
        "render",
        "--style",
        "ids",
        "--colour",
        "1=ff0000",
        "--no-audio",
        "-o",
        tmp_path / "r.mp4",
    )
    assert decode(tmp_path / "r.mp4")[0][0, 0, 0] == pytest.approx((255, 0, 0), abs=4)
    with av.open(tmp_path / "r.mp4") as file:
        assert not file.streams.audio


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("matte -o m.mkv", "needs ids, a mask or a click"),
        ("matte --ids 1 -o m.gif", ".mkv, .mp4, .zip, .mov, .webm"),
        ("matte --click 3,4 -o m.mkv", "FRAME,X,Y"),
        ("matte --mask absent.png -o m.mkv", "no file absent.png"),
        ("coco --feather 2 -o c.json", "--feather: `coco` does not take it"),
        ("render --style oil -o r.mp4", "'cartoon'"),
    ],
)
def test_the_command_line_names_a_bad_option(known, arguments, words):
    outcome = run(known.result.folder, *arguments.split())
    assert outcome.exit_code == 2
    assert words in outcome.output


@pytest.mark.parametrize("frames", [(0,), (23,), (0, 20)])
def test_a_region_that_slides_off_the_thing_is_dropped(known, tmp_path, frames):
    labels = known.labels.copy()
    strayed = slice(8, 16)
    upper = labels[strayed] == 70000
    labels[strayed][upper] = 14
    labels[strayed, 100:120, 150:185] = 70000
    result = write_result(known.source, labels, tmp_path / "out")
    found = matte(result, tmp_path, masks=[mask_on(t, known.thing[t]) for t in frames]) > 0
    assert np.array_equal(found[10:14], known.thing[10:14])
    assert np.array_equal(found[16:], known.thing[16:])


@pytest.mark.parametrize(("x", "enters"), [(78, 0), (96, 7)])
def test_a_twin_is_left_out(tmp_path, x, enters):
    picture, shape = photo("chelsea", (44, 44)), ellipse((44, 44))
    wall = Sprite(photo("brick", (160, 80)), Motion((79.5, 39.5)))
    cat = Sprite(picture, Motion((30, 40), (2, 0)), shape)
    scene = Scene((160, 80), wall, (cat, Sprite(picture, Motion((x, 40), (2, 0)), shape, enters)))
    pictures, truth = map(np.stack, zip(*map(scene.render, range(16)), strict=True))
    labels = 1 + truth + 2 * (truth > 0) * (np.arange(16) // 4)[:, None, None]
    result = write_result(write_source(tmp_path / "in.mkv", pictures), labels, tmp_path / "out")
    found = matte(result, tmp_path, clicks=[{"frame": 5, "x": 40, "y": 40}])
    assert np.array_equal(found > 0, truth == 1)
