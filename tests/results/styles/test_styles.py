import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_erosion

from segcore.errors import ResultError
from segcore.results.exports.spec import Look
from segcore.results.result import Result
from segcore.results.still import still
from segcore.results.styles.painter import Painter
from tests.results.support import as_ids, beep_time, decode

STYLES = ["mean", "keyframe", "ids", "outlines", "cartoon"]


def picture_of(*args, **options):
    return np.asarray(Image.open(io.BytesIO(still(*args, **options))))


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
        assert picture[core(thing)].mean(0) == pytest.approx((0x20, 0xC0, 0x40), abs=4)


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
    painter = Painter(known.result, Look(), None)
    lights = [80 + 4 * t + 20 * (t % 2) for t in range(24)]
    shown = [
        int(painter.paint(t, known.labels[0], np.full_like(known.pictures[0], light))[0, 0, 0])
        for t, light in enumerate(lights)
    ]
    assert np.abs(np.diff(shown[6:])).max() <= 6
    assert shown[-1] > 140


def test_key_frame_colours_come_from_the_key_frame(known):
    picture = picture_of(known.result, 20, "keyframe")
    wanted = known.pictures[0][known.labels[0] == 70000].mean(0)
    assert np.abs(picture[known.labels[20] == 70000] - wanted).max() <= 0.5
    assert (picture[known.labels[20] == 13] == known.result.regions[13].colour).all()
    picture = Painter(known.result, Look(style="keyframe", key_frame=18), None).paint(
        20, known.labels[20], None
    )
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
    look = Look(style="cartoon", line_colour="#ff0000", line_width=2)
    picture = Painter(known.result, look, None).paint(0, labels, rgb).astype(int)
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
