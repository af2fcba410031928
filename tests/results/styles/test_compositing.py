"""Styles on and off objects, recolouring, and new backgrounds."""

import shutil

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.ndimage import binary_erosion, binary_fill_holes

from segcore.errors import ResultError
from segcore.results.result import Result
from segcore.results.styles.compositing import recoloured
from segcore.results.styles.options import Look
from tests.results.styles.support import picture_of, png_text
from tests.results.support import decode, write_result, write_source
from tests.results.test_object_exports import store_object

FRAME = 9


@pytest.fixture(scope="module")
def marked(known, tmp_path_factory):
    """A result with the object `cat`, and pixels that are well inside it and well outside."""
    folder = shutil.copytree(known.result.folder, tmp_path_factory.mktemp("cat") / "out")
    store_object(Result.open(folder), "cat", known.thing)
    thing = known.thing[FRAME]
    return Result.open(folder), *(binary_erosion(each, iterations=10) for each in (thing, ~thing))


@pytest.mark.parametrize("style", ["ids", "painterly"])
def test_a_style_is_joined_to_the_source_by_the_soft_matte(known, marked, style):
    result, source = marked[0], known.pictures[FRAME]
    alpha = picture_of(result, FRAME, "matte", object=["cat"], edge="soft")[..., None] / 255
    styled = picture_of(result, FRAME, style)
    for field, share in (("only", alpha), ("except", 1 - alpha)):
        picture = picture_of(result, FRAME, style, **{field: ["cat"]})
        assert np.abs(picture - (share * styled + (1 - share) * source)).max() <= 1


@pytest.mark.parametrize("fields", [{"only": ["cat"]}, {"background": "#ffffff"}])
def test_a_cartoon_that_is_cut_out_has_a_whole_outline(marked, fields):
    picture = picture_of(marked[0], FRAME, "cartoon", line_colour="#00ff00", **fields).astype(int)
    inked = picture[..., 1] - picture[..., 0] > 80
    assert binary_fill_holes(inked)[marked[1]].all()


def test_a_recoloured_object_keeps_its_shading(known, marked):
    (result, inside, outside), source = marked, known.pictures[FRAME]
    picture = picture_of(result, FRAME, "source", recolour={"cat": "#2060c0"})
    assert picture[inside].mean(0) == pytest.approx((0x20, 0x60, 0xC0), abs=20)
    assert np.corrcoef(picture[inside].sum(1), source[inside].sum(1))[0, 1] > 0.97
    assert np.array_equal(picture[outside], source[outside])


def test_a_half_transparent_object_is_dyed_whole(tmp_path):
    source = write_source(tmp_path / "in.mkv", np.full((1, 40, 60, 4), 160, np.uint8))
    result = write_result(source, np.ones((1, 40, 60), np.int32), tmp_path / "out")
    store_object(result, "veil", np.ones((1, 40, 60), bool))
    picture = picture_of(result, 0, "source", recolour={"veil": "#c02020"})
    assert picture[20, 30] == pytest.approx((0xC0, 0x20, 0x20), abs=3)


@pytest.mark.parametrize("level", [20, 128, 235])
@pytest.mark.parametrize("colour", [(230, 230, 230), (200, 20, 20), (30, 30, 30)])
def test_folds_show_whatever_the_two_colours(level, colour):
    folds = np.uint8(np.linspace(level - 15, level + 15, 31))[None, :, None].repeat(3, 2)
    dyed = recoloured(folds, np.full((1, 31), 255, np.uint8), np.uint8(colour))[0].astype(int)
    assert dyed[15] == pytest.approx(colour, abs=2)
    assert (dyed[-1] - dyed[0]).mean() > 14


def test_a_background_is_a_colour_an_image_or_a_blur(known, marked):
    (result, inside, outside), source = marked, known.pictures[FRAME]
    image = np.full((400, 300, 3), (250, 0, 0), np.uint8)
    image[95:305] = 0, 200, 90  # The middle, which alone fills a wide frame.
    for fields in ({"background": "#00c85a"}, {"background_image": png_text(image)}):
        picture = picture_of(result, FRAME, "source", **fields)
        assert (picture[outside] == (0, 200, 90)).all()
        assert np.array_equal(picture[inside], source[inside])
    blur = picture_of(result, FRAME, "source", background="blur").astype(int)
    assert blur[outside].std(0).max() < source[outside].std(0).max() * 0.6
    beside = ~known.thing[FRAME] & binary_erosion(~known.thing[FRAME], iterations=3) & ~outside
    assert (blur[beside, 2] > blur[beside, 0] + 20).all()  # No brown halo on the blue wall.


def test_a_still_shows_the_exported_picture(marked, tmp_path):
    fields = {"except": ["cat"], "recolour": {"cat": "#c02040"}, "shading": 0.8}
    spec = {"kind": "render", "style": "cartoon", "last_frame": FRAME, **fields}
    exported = decode(marked[0].export(spec, tmp_path / "a.mp4"))[0][FRAME].astype(int)
    assert np.abs(picture_of(marked[0], FRAME, "cartoon", **fields) - exported).mean() < 6  # H.264.


def test_a_cut_out_is_the_source_with_the_matte(known, marked):
    result, inside, _ = marked
    rgba = picture_of(result, FRAME, "cutout")
    assert np.array_equal(rgba[..., 3], picture_of(result, FRAME, "matte", edge="soft"))
    assert np.array_equal(rgba[inside, :3], known.pictures[FRAME][inside])
    hard = picture_of(result, FRAME, "matte", invert=True)
    assert np.array_equal(hard == 0, known.thing[FRAME])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"only": ["dog"]}, "no object 'dog'"),
        ({"background_image": "AAAA"}, "background image cannot be read"),
        ({"background_image": "é"}, "background image cannot be read"),
        ({"colours": {4: "#000000"}}, "no region 4"),
    ],
)
def test_stills_and_renders_refuse_alike(marked, tmp_path, fields, words):
    with pytest.raises(ResultError, match=words):
        picture_of(marked[0], 0, "cartoon", **fields)
    with pytest.raises(ResultError, match=words):
        marked[0].export({"kind": "render", **fields}, tmp_path / "a.mp4")


@pytest.mark.parametrize(
    "fields",
    [
        {"only": ["a"], "except": ["b"]},
        {"foreground": ["a"]},
        {"background": "blur", "background_image": "AAAA"},
        {"style": "paint"},
        {"paint": [{"png": "AAAA"}]},
        {"style": "paint", "paint": [{"png": "AAAA"}] * 2},
    ],
)
def test_options_that_contradict_are_refused(fields):
    with pytest.raises(ValidationError):
        Look.model_validate(fields)
