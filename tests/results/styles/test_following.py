"""Flow, coordinates and paint against known motion."""

import threading

import cv2
import numpy as np
import pytest
from scipy.ndimage import binary_dilation, binary_erosion

from segcore.errors import ResultError
from segcore.evaluation.sample import Motion, Scene, Sprite, photo
from segcore.results.exports import paint, workflow
from tests.results.styles.support import png_text
from tests.results.support import decode, shot, write_result, write_source

SIZE = np.array([240, 144])
MAGENTA, YELLOW = (255, 0, 255), (255, 255, 0)


def read_flow(path):
    valid, dy, dx = cv2.split(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    return (np.dstack([dx, dy]) - 32768.0) / 64, valid == 1


def read_coordinates(path):
    """Places in pixels, and the frames that they are in."""
    origins, t, s = cv2.split(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    return np.dstack([s / 65535, 1 - t / 65535]) * s.shape[::-1] - 0.5, origins


def pixels():
    return np.dstack(np.indices(SIZE[::-1])[::-1])


@pytest.fixture
def short_steps(monkeypatch):
    monkeypatch.setattr(workflow, "_LONGEST_SECONDS", 0.01)
    monkeypatch.setattr(paint, "_STEP_FRAMES", 7)


@pytest.mark.parametrize(("way", "other"), [("forward", 16), ("backward", 14)])
def test_flow_is_right_where_it_is_trusted(crossing, tmp_path, way, other):
    spec = {"kind": "flow", "first_frame": 15, "last_frame": 15}
    flow, valid = read_flow(crossing.result.export(spec, tmp_path / "flow") / way / "000015.png")
    places, shown = crossing.places(15, other)
    errors = np.linalg.norm(flow + pixels() - places, axis=2)
    assert valid[shown].mean() > 0.75
    assert errors[valid].mean() < 0.3
    assert valid[~shown].mean() < 0.15


def test_nothing_is_followed_across_a_cut(crossing, tmp_path):
    source = write_source(tmp_path / "in.mkv", crossing.pictures[:4])
    labels = crossing.layers[:4] + np.array([1, 1, 4, 4], np.int32)[:, None, None]
    result = write_result(source, labels, tmp_path / "out", [shot(0, 1), shot(2, 3)])
    folder = result.export({"kind": "flow"}, tmp_path / "flow")
    trusted = [read_flow(path)[1].any() for path in sorted(folder.rglob("*.png"))]
    assert trusted == [False, True, False, True, True, False, True, False]
    folder = result.export({"kind": "coordinates"}, tmp_path / "st")
    assert [read_coordinates(path)[1].max() for path in sorted(folder.iterdir())] == [0, 0, 2, 2]
    painted = [{"frame": 3, "png": png_text(spot((9, 9), MAGENTA))}]
    with pytest.raises(ResultError, match="within its shot"):
        result.export(
            {"kind": "render", "style": "paint", "paint": painted, "last_frame": 1},
            tmp_path / "a.mp4",
        )


@pytest.mark.slow
def test_coordinates_stick_through_occlusions_and_chunks(crossing, tmp_path, request):
    whole = crossing.result.export({"kind": "coordinates"}, tmp_path / "whole", cores=1)
    for frame in (0, 20, 35, 50):
        places, origins = read_coordinates(whole / f"{frame:06d}.png")
        errors = np.zeros(origins.shape)
        for origin in np.unique(origins):
            miss = (places - crossing.places(frame, origin)[0] + SIZE / 2) % SIZE - SIZE / 2
            errors[origins == origin] = np.linalg.norm(miss, axis=2)[origins == origin]
        kept = [0, 1, 2] if frame < 25 else [0, 2]  # The cat is renewed as it comes out again.
        for layer in kept:
            assert (origins[crossing.layers[frame] == layer] == 0).all()
            assert np.percentile(errors[crossing.layers[frame] == layer], 95) < 2
    there, shown = crossing.places(50, 44)
    earlier = np.float32(read_coordinates(whole / "000044.png")[0])
    slide = np.linalg.norm(places - cv2.remap(earlier, np.float32(there), None, 1), axis=2)
    assert slide[binary_erosion(shown & (crossing.layers[50] == 1), iterations=2)].max() < 1

    request.getfixturevalue("short_steps")
    chunked = crossing.result.export({"kind": "coordinates"}, tmp_path / "chunked", cores=1)
    assert all(path.read_bytes() == (chunked / path.name).read_bytes() for path in whole.iterdir())


def test_coordinates_are_renewed_before_they_stretch_too_far(tmp_path):
    scene = Scene((160, 120), Sprite(photo("coffee", (160, 120)), Motion((80, 60), zoom=1.03)))
    source = write_source(tmp_path / "in.mkv", list(scene.frames(24)))
    result = write_result(source, np.ones((24, 120, 160), np.int32), tmp_path / "out")
    folder = result.export({"kind": "coordinates", "max_stretch": 1.4}, tmp_path / "st", cores=1)
    maps = [read_coordinates(path) for path in sorted(folder.iterdir())]
    stretches = [1 / np.median(np.diff(places[..., 0], axis=1)) for places, _ in maps]
    assert 1.25 < max(stretches) < 1.4
    assert len({int(origins[0, 0]) for _, origins in maps}) == 3


def spot(centre, colour, radius=8):
    rgba = np.zeros((*SIZE[::-1], 4), np.uint8)
    rgba[np.linalg.norm(pixels() - centre, axis=2) < radius] = (*colour, 255)
    return rgba


def render(crossing, path, painted, **fields):
    frames = [{"frame": frame, "png": png_text(rgba)} for frame, rgba in painted.items()]
    spec = {"kind": "render", "style": "paint", "paint": frames, **fields}
    return decode(crossing.result.export(spec, path, cores=1))[0].astype(int)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "on_cat"), [(0, (112, 66)), (50, (132, 72))])
def test_paint_sticks_hides_and_comes_back(crossing, tmp_path, short_steps, key, on_cat):
    rgba = spot(on_cat, MAGENTA) | spot((130, 22), MAGENTA)
    pictures = render(crossing, tmp_path / "paint.mp4", {key: rgba})
    for frame, picture in enumerate(pictures):
        places, shown = crossing.places(frame, key)
        wanted = shown & (cv2.remap(rgba[..., 3], np.float32(places), None, 1) > 127)
        found = np.abs(picture - MAGENTA).sum(2) < 200
        assert not (found & ~binary_dilation(wanted, iterations=2)).any(), frame
        assert not (found & binary_erosion(crossing.layers[frame] == 2, iterations=2)).any(), frame
        if abs(frame - 25) > 17 or abs(frame - key) < 25:
            assert found[binary_erosion(wanted, iterations=2)].all(), frame


def test_paint_blends_from_one_painted_frame_to_the_next(crossing, tmp_path):
    painted = {2: spot((190, 110), MAGENTA, 12), 10: spot((185.2, 111.6), YELLOW, 12)}
    pictures = render(crossing, tmp_path / "paint.mp4", painted, first_frame=1, last_frame=11)
    greens = pictures[:, 109:113, 186:190, 1].mean((1, 2))
    assert greens == pytest.approx([0, *np.linspace(0, 255, 9), 255], abs=12)


@pytest.mark.parametrize(
    ("painted", "words"),
    [
        ({"frame": 99, "png": png_text(spot((0, 0), MAGENTA))}, "no frame 99"),
        ({"png": "AAAA"}, "paint for frame 0 cannot be read"),
        ({"png": png_text(np.zeros((50, 50, 4), np.uint8))}, "is 50×50, but frames are 240×144"),
    ],
)
def test_paint_that_does_not_fit_is_refused(crossing, tmp_path, painted, words):
    with pytest.raises(ResultError, match=words):
        crossing.result.export(
            {"kind": "render", "style": "paint", "paint": [painted]}, tmp_path / "a.mp4"
        )


@pytest.mark.parametrize("kind", ["coordinates", "svg"])
def test_work_on_an_idle_core_leaves_the_file_as_it_is(known, tmp_path, kind):
    alone, helped = (
        known.result.export({"kind": kind}, tmp_path / f"{cores}.zip", cores=cores).read_bytes()
        for cores in (1, 2)
    )
    assert alone == helped


def test_cancelling_while_following_leaves_no_thread(known, tmp_path):
    def cancel(progress):
        if progress.fraction > 0 or threading.active_count() > len(threads) + 1:
            raise KeyboardInterrupt

    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        known.result.export({"kind": "coordinates"}, tmp_path / "st.zip", cancel, cores=2)
    assert set(threading.enumerate()) <= threads
