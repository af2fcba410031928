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
from tests.results.support import beep_time, decode, shot, write_result


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()


def mask_on(frame, pixels):
    return {"frame": frame, "png": encoded(Image.fromarray(pixels))}


def matte(result, folder, **spec):
    return decode(result.export({"kind": "matte", **spec}, folder / "matte.mkv"), "gray")[0]


def overlap(found, truth):
    """Intersection over union in the worst frame."""
    found = found > 0
    return ((found & truth).sum((-2, -1)) / (found | truth).sum((-2, -1))).min()


@pytest.mark.parametrize("frame", [0, 11, 23])
def test_a_rough_mask_on_any_frame_finds_the_thing(known, tmp_path, frame):
    rough = np.roll(binary_dilation(known.thing[frame], iterations=3), 4, axis=1)
    found = matte(known.result, tmp_path, masks=[mask_on(frame, rough)])
    assert overlap(found, known.thing) > 0.9


def test_a_choice_reaches_a_range_that_lies_elsewhere(known, tmp_path):
    found = matte(known.result, tmp_path, masks=[mask_on(0, known.thing[0])], first_frame=20)
    assert overlap(found, known.thing[20:]) > 0.9


def test_an_exact_mask_is_kept_on_its_own_frame(known, tmp_path):
    mask = known.thing[5] & (np.arange(192) < 80)
    found = matte(known.result, tmp_path, masks=[mask_on(5, mask)], exact=True, last_frame=5)
    assert np.array_equal(found[5] > 0, mask)


def test_a_mask_of_several_indices_is_one_thing(known, tmp_path):
    indices = (known.thing[0] * np.where(np.arange(192) < 55, 1, 2)).astype(np.uint8)
    assert overlap(matte(known.result, tmp_path, masks=[mask_on(0, indices)]), known.thing) > 0.9


def test_clicks_and_boxes_are_tracked(known, tmp_path):
    upper, lower = {"frame": 10, "x": 85, "y": 50}, {"frame": 10, "x": 85, "y": 80}
    assert overlap(matte(known.result, tmp_path, clicks=[upper, lower]), known.thing) > 0.9
    assert overlap(matte(known.result, tmp_path, clicks=[upper], regions=2), known.thing) > 0.9
    box = {"left": 20, "top": 40, "width": 70, "height": 60}
    assert overlap(matte(known.result, tmp_path, boxes=[box]), known.thing) > 0.9


def test_more_prompts_than_an_object_may_have_are_refused(known, tmp_path):
    boxes = [{"left": 20, "top": 40, "width": 70, "height": 60}] * 64
    with pytest.raises(ResultError, match=r"cannot be tracked.*64"):
        matte(known.result, tmp_path, boxes=boxes, ids=[11])


def test_without_following_a_matte_is_exactly_the_chosen_regions(known, tmp_path):
    def chosen(**spec):
        return matte(known.result, tmp_path, follow=False, **spec) > 0

    upper, lower = {"frame": 10, "x": 85, "y": 50}, {"frame": 10, "x": 85, "y": 80}
    assert np.array_equal(chosen(clicks=[upper, lower, upper | {"add": False}]), known.labels == 12)
    assert np.array_equal(chosen(ids=[12], invert=True), known.labels != 12)
    rough = mask_on(0, binary_dilation(known.thing[0], iterations=3))
    assert np.array_equal(chosen(masks=[rough]), np.isin(known.labels, [11, 70000]))


def test_ids_are_followed_and_stay_whole(known, tmp_path):
    found = matte(known.result, tmp_path, ids=[70000, 11])
    assert overlap(found, known.thing) > 0.9
    assert found[np.isin(known.labels, [11, 70000])].all()


def test_a_matte_ends_with_its_shot(known, tmp_path):
    labels = known.labels + 100 * (np.arange(24) >= 10)[:, None, None]
    result = write_result(known.source, labels, tmp_path / "out", [shot(0, 9), shot(10, 23)])
    masks = [mask_on(15, known.thing[15])]
    found = matte(result, tmp_path, masks=masks) > 0
    assert overlap(found[10:], known.thing[10:]) > 0.9
    assert not found[:10].any()
    with pytest.raises(ResultError, match="not across a cut"):
        matte(result, tmp_path, masks=masks, last_frame=9)


def test_feathering_is_a_ramp_of_the_given_width(known, tmp_path):
    spec = {"kind": "matte", "ids": [70000], "regions": 2, "form": "png", "feather": 8}
    spec["follow"] = False
    with ZipFile(known.result.export(spec, tmp_path / "matte.zip")) as archive:
        alpha = np.asarray(Image.open(archive.open("000004.png")))
    assert np.abs(alpha - gaussian_filter(255.0 * known.thing[4], 2)).max() < 4


@pytest.mark.parametrize(
    ("form", "name", "codec"), [("prores", "a.mov", None), ("webm", "a.webm", "libvpx-vp9")]
)
def test_cut_outs_have_alpha_colour_timing_and_sound(known, tmp_path, form, name, codec):
    spec = {"kind": "matte", "ids": [70000], "regions": 2, "form": form, "first_frame": 3}
    spec["follow"] = False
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
    assert overlap(pictures, known.thing) > 0.9
    assert times == pytest.approx(known.times)

    choice = "--ids 11,12,13,1 --click 0,55,50 --remove 0,0,0 --no-follow"
    run(folder, "matte", *choice.split(), "-o", tmp_path / "m.mp4")
    assert ((decode(tmp_path / "m.mp4")[0][..., 1] > 127) == known.thing).mean() > 0.999

    look = "--style ids --colour 1=ff0000 --no-audio"
    run(folder, "render", *look.split(), "-o", tmp_path / "r.mp4")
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
