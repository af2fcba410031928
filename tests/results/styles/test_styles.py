import io

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_erosion

from segcore.errors import ResultError
from segcore.evaluation.sample import photo
from segcore.results.result import Result
from segcore.results.still import still
from segcore.results.styles.options import Drawing
from segcore.results.styles.painter import Painter
from segcore.results.styles.palettes import skin_likeness, to_lab, vivid, vivid_picture
from segcore.results.styles.studies import Studies, study_span
from tests.results.styles.support import picture_of, png_text
from tests.results.support import as_ids, beep_time, decode, write_result, write_source

STYLES = ["mean", "keyframe", "ids", "outlines", "cartoon", "painterly", "source"]


def drawn(known, style, labels, pictures, **controls):
    """Pictures of any size in a style, as if they were a result's first frames."""
    studies, painter = Studies(known.result, style), Painter(style, Drawing(**controls))
    return [painter.paint(studies.study(t, labels, rgb)) for t, rgb in enumerate(pictures)]


def core(mask):
    return binary_erosion(mask, iterations=4)


@pytest.mark.parametrize("style", STYLES)
def test_a_rendered_range_has_its_timing_sound_and_chosen_colour(known, tmp_path, style):
    spec = {"kind": "render", "style": style, "first_frame": 5, "last_frame": 20, "regions": 2}
    path = known.result.export(spec | {"colours": {70000: "#20c040"}}, tmp_path / "video.mp4")
    pictures, times = decode(path)
    assert times == pytest.approx(known.times[5:21] - known.times[5], abs=1e-3)
    assert beep_time(path) == pytest.approx(0.5 - known.times[5], abs=0.01)
    for picture, thing in zip(pictures, known.thing[5:], strict=False):
        assert np.median(picture[core(thing)], axis=0) == pytest.approx((0x20, 0xC0, 0x40), abs=8)


def test_stills_come_from_open_files_at_any_level(known):
    def opener(name):
        return io.BytesIO((known.result.folder / name).read_bytes())

    result = Result(known.result.manifest, opener, lambda: io.BytesIO(known.source.read_bytes()))
    assert np.array_equal(as_ids(picture_of(result, 17)), known.labels[17])
    assert np.array_equal(as_ids(picture_of(result, 17, regions=2)) > 1, known.thing[17])
    assert np.array_equal(picture_of(result, 17, "source"), known.pictures[17])
    jpeg = picture_of(result, 17, "source", image_format="jpeg")
    assert np.abs(jpeg.astype(int) - known.pictures[17]).mean() < 4
    with pytest.raises(ResultError, match="as PNG"):
        still(result, 0, "labels", image_format="jpeg")


def test_mean_colour_ignores_flicker_but_follows_the_light(known):
    lights = [80 + 4 * t + 20 * (t % 2) for t in range(24)]
    pictures = [np.full_like(known.pictures[0], light) for light in lights]
    shown = [int(picture[0, 0, 0]) for picture in drawn(known, "mean", known.labels[0], pictures)]
    assert np.abs(np.diff(shown[6:])).max() <= 6
    assert shown[-1] > 140


def test_key_frame_colours_come_from_the_key_frame(known):
    picture = picture_of(known.result, 20, "keyframe")
    wanted = known.pictures[0][known.labels[0] == 70000].mean(0)
    assert np.abs(picture[known.labels[20] == 70000] - wanted).max() <= 0.5
    assert (picture[known.labels[20] == 13] == known.result.regions[13].colour).all()
    picture = picture_of(known.result, 20, "keyframe", key_frame=18)
    wanted = known.pictures[18][known.labels[18] == 13].mean(0)
    assert np.abs(picture[known.labels[20] == 13] - wanted).max() <= 0.5


def test_id_colours_are_distinct_and_constant(known):
    pictures = np.stack([picture_of(known.result, t, "ids") for t in (0, 13)])
    assert len(np.unique(pictures.reshape(-1, 3), axis=0)) == len(np.unique(known.labels[[0, 13]]))


def test_outlines_leave_the_source_elsewhere(known):
    changed = (picture_of(known.result, 3, "outlines", regions=2) != known.pictures[3]).any(2)
    thing = known.thing[3]
    assert not changed[core(thing) | core(~thing)].any()
    assert changed[thing & ~binary_erosion(thing)].all()


def test_ink_is_smooth_and_follows_edge_strength(known):
    y, x = np.indices(known.labels[0].shape)
    labels = ((x - y / 7 + 20) // 53 + 1).astype(np.int32)
    rgb = np.uint8([0, 255, 252, 190, 40])[labels, None].repeat(3, 2)
    plain = {"lines": 0, "shading": 0, "line_colour": "#ff0000", "line_width": 2}
    picture = drawn(known, "cartoon", labels, [rgb], **plain)[0].astype(int)
    ink = (picture[..., 0] - picture[..., 1])[10:-10] / 255
    none, thin, thick = (ink[:, left : left + 40].sum(1) for left in (20, 75, 130))
    assert none.max() == 0
    assert 0.3 < thin.mean() < thick.mean() / 1.5
    middle = ink[:, 130:170] @ np.arange(40) / thick
    assert np.abs(np.diff(middle) - 1 / 7).max() < 0.15  # A staircase would jump by a whole pixel.


def test_stepping_through_stills_opens_the_source_once_and_lets_it_go(known):
    opened = []

    def source():
        opened.append(io.BytesIO(known.source.read_bytes()))
        return opened[-1]

    result = Result(known.result.manifest, None, source)
    for frame in (5, 6, 4, 20, 0):
        assert np.array_equal(picture_of(result, frame, "source"), known.pictures[frame])
    del result
    assert [file.closed for file in opened] == [True]


@pytest.mark.parametrize(("style", "most"), [("mean", 0), ("cartoon", 0.6), ("painterly", 0.6)])
def test_a_frame_alone_is_the_frame_of_a_whole_render(known, style, most):
    result, painter = Result.open(known.result.folder), Painter(style, Drawing())
    *_, whole = map(painter.paint, study_span(result, style, None, result.span()))
    assert np.abs(picture_of(result, 23, style).astype(int) - whole).mean() <= most


@pytest.mark.slow
def test_what_was_asked_for_before_does_not_change_a_frame(known):
    result = Result.open(known.result.folder)
    wanted = picture_of(result, 12, "cartoon", lines=0.8)
    for earlier in ({"lines": 0.1}, {"regions": 2}, {"view": "painterly"}):
        assert not np.array_equal(picture_of(result, 12, **{"view": "cartoon"} | earlier), wanted)
        assert np.array_equal(picture_of(result, 12, "cartoon", lines=0.8), wanted)
    skipped = picture_of(result, 16, "cartoon", lines=0.8).astype(int)
    alone = picture_of(Result.open(result.folder), 16, "cartoon", lines=0.8)
    assert np.abs(skipped - alone).mean() < 4


def test_a_changed_control_and_the_next_frame_read_nothing_again(known, monkeypatch):
    result, read = Result.open(known.result.folder), []
    still(result, 12, "cartoon")
    frame = result.source.frame
    monkeypatch.setattr(result.source, "frame", lambda index: read.append(index) or frame(index))
    still(result, 12, "cartoon", shading=0.9)
    still(result, 13, "cartoon", shading=0.9)
    assert read == [13]


def lettering(noise=0, seed=0):
    """A word and two dots on a skin-coloured card, which is all one region."""
    rgb = np.full((120, 260, 3), (225, 180, 150), np.uint8)
    cv2.putText(rgb, "OPEN", (20, 70), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (90, 60, 50), 2, cv2.LINE_AA)
    for x in (180, 215):
        cv2.circle(rgb, (x, 55), 3, (60, 50, 50), -1, cv2.LINE_AA)
    grain = np.random.default_rng(seed).normal(0, noise, (*rgb.shape[:2], 1))
    return (rgb + grain).clip(0, 255).astype(np.uint8)


def test_the_cartoon_keeps_marks_that_have_no_region_and_leaves_out_noise(known):
    labels, marks = np.ones((120, 260), np.int32), lettering()[..., 0] < 140
    pictures = np.stack(drawn(known, "cartoon", labels, [lettering(6, t) for t in range(8)]))
    assert (pictures[-1, ..., 0][marks] < 150).mean() > 0.9
    assert (pictures[-1, 55, [180, 215], 0] < 120).all()
    blank = binary_erosion(~marks, iterations=6)
    assert (pictures[-1][blank] == pictures[-1, 10, 10]).mean() > 0.999
    assert (np.abs(np.diff(pictures[3:].astype(int), axis=0)) > 16).mean() < 0.003
    (plain,) = drawn(known, "cartoon", labels, [lettering()], lines=0, shading=0)
    assert (plain == plain[0, 0]).all()


def test_each_control_adds_what_it_names(known):
    def first(view, **controls):
        return picture_of(known.result, 0, view, **controls).astype(int)

    inks = [first("lines", lines=amount)[..., 3].sum() for amount in (0.25, 0.5, 1)]
    assert 0 < inks[0] < inks[1] < inks[2]
    flat = first("cartoon", lines=0, shading=0)
    shades = [np.abs(first("cartoon", lines=0, shading=s) - flat).sum() for s in (0.1, 0.5, 1)]
    assert 0 < shades[0] < shades[1] < shades[2]


@pytest.mark.parametrize("brush_size", [0.5, 1, 4])
def test_strokes_keep_to_their_side_of_an_outline(known, brush_size):
    y, x = np.indices((200, 300))
    labels = 1 + (np.hypot(x - 150, y - 100) < 60).astype(np.int32)
    rgb = np.uint8([[0, 0, 0], [200, 40, 40], [40, 60, 200]])[labels]
    (picture,) = drawn(known, "painterly", labels, [rgb], brush_size=brush_size)
    redder = picture[..., 0].astype(int) - picture[..., 2]
    assert redder[binary_erosion(labels == 1, iterations=2)].min() > 60
    assert redder[binary_erosion(labels == 2, iterations=2)].max() < -60
    assert picture[core(labels == 1), 0].std() > 3  # The strokes show.


def test_colours_gain_saturation_but_greys_and_ruddy_skin_hardly_do():
    colours = np.uint8([[100, 130, 80], [150, 155, 152], [170, 115, 100]])
    before, after = (np.hypot(*to_lab(each)[:, 1:].T) for each in (colours, vivid(colours)))
    grass, wall, skin = after / before
    assert grass > 1.2 and wall < 1.1 and skin < 1.1


def test_skin_of_any_tone_is_told_from_orange_cloth_and_other_colours():
    skins = np.uint8([[240, 200, 185], [215, 160, 120], [150, 100, 70], [85, 55, 42]])
    others = np.uint8([[235, 100, 60], [100, 130, 80], [128, 128, 128], [60, 90, 160]])
    assert skin_likeness(to_lab(skins)).min() > 0.9
    assert not skin_likeness(to_lab(others)).any()


def test_skin_near_features_is_painted_smoother_than_skin_without(known):
    card = np.pad(lettering(), ((0, 0), (0, 260), (0, 0)), "edge")
    (picture,) = drawn(known, "painterly", np.ones(card.shape[:2], np.int32), [card])
    assert picture[30:45, 170:225, 1].std() < 0.7 * picture[20:100, 420:, 1].std()


@pytest.mark.slow
def test_a_large_frame_is_painted_at_its_own_size(known):
    labels = np.ones((1080, 1920), np.int32)
    labels[:, 1001:] = 0
    pictures = drawn(known, "painterly", labels, [np.full((1080, 1920, 3), 120, np.uint8)] * 2)
    assert np.array_equal(pictures[1].any(axis=2), labels > 0)


@pytest.mark.slow
def test_strokes_ride_on_the_picture_and_never_pop(known):
    wide = cv2.GaussianBlur(photo("coffee", (360, 160)), (0, 0), 1)
    sources = [wide[:, 3 * t : 3 * t + 280].copy() for t in range(22)]
    pictures = np.stack(drawn(known, "painterly", np.ones((160, 280), np.int32), sources)).astype(
        int
    )
    change = np.abs(pictures[1:, :, :-3] - pictures[:-1, :, 3:])[:, :, 10:-10]
    assert (change > 16).mean() < 0.001
    brushwork = (pictures - np.stack([vivid_picture(rgb) for rgb in sources]))[10:15, ..., 1]
    along = np.corrcoef(brushwork[4, :, :-12].ravel(), brushwork[0, :, 12:].ravel())[0, 1]
    assert along > 0.75


def test_the_lines_export_is_the_ink_with_alpha(known, tmp_path):
    spec = {"kind": "lines", "first_frame": 9, "last_frame": 9, "line_colour": "#102030"}
    rgba = np.asarray(Image.open(known.result.export(spec, tmp_path / "lines") / "000009.png"))
    assert np.array_equal(rgba, picture_of(known.result, 9, "lines", line_colour="#102030"))
    assert (rgba[..., :3] == (0x10, 0x20, 0x30)).all()
    assert 0.02 < (rgba[..., 3] > 127).mean() < 0.3
    video = known.result.export(spec | {"form": "prores"}, tmp_path / "lines.mov")
    assert np.abs(decode(video, "rgba")[0][0, ..., 3].astype(int) - rgba[..., 3]).max() <= 2


@pytest.mark.parametrize("size", [(1, 1), (4, 1), (3, 2), (2, 41), (300, 1)])
@pytest.mark.slow
def test_every_style_and_export_takes_tiny_half_transparent_frames(tmp_path, size):
    rgba = np.random.default_rng(0).integers(128, 256, (6, size[1], size[0], 4), np.uint8)
    rgba[:, 1:, 1:, 3] = 0
    source = write_source(tmp_path / "in.mkv", rgba)
    result = write_result(source, np.ones(rgba.shape[:3], np.int32), tmp_path / "out")
    for style in STYLES:
        assert picture_of(result, 5, style).shape == (size[1], size[0], 3)
    for kind in ("flow", "coordinates", "lines", "svg"):
        assert len(list(result.export({"kind": kind}, tmp_path / kind).rglob("0*"))) >= 6
    spec = {"kind": "render", "style": "paint", "paint": [{"frame": 2, "png": png_text(rgba[0])}]}
    assert len(decode(result.export(spec, tmp_path / "paint.mp4"))[0]) == 6
