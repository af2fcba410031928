"""Looking at a result, picking a matte and exporting, against the library's answers."""

import io
import json
import struct
import zipfile
import zlib

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from segcore.evaluation.sample import write_sample
from segcore.results.still import still
from tests.web.support import (
    CUT,
    FRAMES,
    HEIGHT,
    WIDTH,
    alert,
    button,
    canvas,
    download,
    expect_frame,
    export,
    matte_shown,
    place,
    radio,
    seek,
    set_level,
    tab_to,
)


@pytest.fixture
def page(new_page, segmented):
    page = new_page(segmented.url)
    expect_frame(page, 0)
    return page


def assert_shows(page, segmented, frame, regions=None):
    errors = np.abs(segmented.pictures - canvas(page, "source")[..., :3]).mean(axis=(1, 2, 3))
    assert errors.argmin() == frame
    # The two round a mean colour's halves differently.
    assert np.abs(canvas(page, "painted")[..., :3] - segmented.colours(frame, regions)).max() <= 1


def zipped(path):
    with zipfile.ZipFile(path) as archive:
        return [archive.read(name) for name in sorted(archive.namelist())]


def decoded(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def test_scrubbing_and_playing_show_the_same_frame_on_both_sides(page, segmented):
    assert len(segmented.result.manifest.shots) == 2
    for frame in (FRAMES - 1, 3, CUT):
        seek(page, frame)
        assert_shows(page, segmented, frame)
    button(page, "Previous frame").click()
    expect_frame(page, CUT - 1)
    assert_shows(page, segmented, CUT - 1)

    played = page.evaluate(
        """count => new Promise(resolve => {
            const number = document.querySelector("#frame-number"), seen = [];
            new MutationObserver(() => seen.push(number.textContent) === count && resolve(seen))
                .observe(number, {childList: true});
            document.querySelector("#play").click();
        })""",
        FRAMES,
    )
    assert played[:FRAMES] == [f"frame {(CUT + i) % FRAMES}" for i in range(FRAMES)]
    button(page, "Pause").click()
    frame = int(page.get_by_role("slider", name="Frame").input_value())
    expect_frame(page, frame)
    assert_shows(page, segmented, frame)


def test_the_slider_gives_the_librarys_levels_without_a_request(page, segmented):
    for frame in (2, CUT + 2):
        seek(page, frame)
        page.context.set_offline(True)
        for regions in (25, 12, 5, 2):
            set_level(page, regions)
            assert_shows(page, segmented, frame, regions)
        page.context.set_offline(False)
    assert (segmented.colours(2, 25) != segmented.colours(2, 5)).any()


def test_each_look_draws_the_levels_regions(page, segmented):
    set_level(page, 8)
    labels = segmented.result.labels(0, 8)
    radio(page, "Ids").check()
    exported = Image.open(io.BytesIO(still(segmented.result, 0, "ids", regions=8)))
    assert np.abs(canvas(page, "painted")[..., :3] - np.array(exported)).max() <= 1

    radio(page, "Outlines").check()
    changed = (canvas(page, "painted") != canvas(page, "source")).any(axis=2)
    borders = cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    assert changed.any()
    assert not changed[~borders].any()

    with page.expect_response("**view=cartoon&regions=8*") as answer:
        radio(page, "Cartoon").check()
    expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
    cartoon = np.array(Image.open(io.BytesIO(page.request.get(answer.value.url).body())))
    shown = canvas(page, "painted")[..., :3]
    assert np.abs(shown - cartoon).mean() < np.abs(shown - segmented.colours(0, 8)).mean() / 2


def test_a_matte_is_built_across_frames_and_levels_and_exported_as_shown(page, segmented):
    result = segmented.result
    radio(page, "Matte").check()
    button(page, "Export").click()
    expect(alert(page, "Pick some regions first")).to_be_visible()

    def click_middle(mask, pane):
        depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        y, x = np.unravel_index(depth.argmax(), mask.shape)
        page.mouse.click(*place(page, x, y, pane))

    def largest(labels):
        return np.bincount(labels.ravel()).argmax()

    # A whole thing at a coarse level, less a part of it at a fine one, and a thing past the cut.
    set_level(page, 3)
    group = largest(result.labels(0, 3))
    click_middle(result.labels(0, 3) == group, "Source")
    stored = np.array(list(result.regions))
    picked = set(stored[result.level(3).relabel(stored) == group])
    page.get_by_role("slider", name="Level of detail").press("End")
    seek(page, 6)
    part = largest(result.labels(6)[np.isin(result.labels(6), list(picked))])
    click_middle(result.labels(6) == part, "Result")
    assert len(picked) > 1
    seek(page, CUT + 1)
    later = largest(result.labels(CUT + 1))
    click_middle(result.labels(CUT + 1) == later, "Source")
    expected = [np.isin(labels, list(picked - {part} | {later})) for labels in result.iter_labels()]

    button(page, "Clear matte").click()
    assert not matte_shown(page).any()
    button(page, "Undo").click()
    page.reload()
    for frame in (CUT + 4, 8):
        seek(page, frame)
        assert (matte_shown(page) == expected[frame]).all()

    page.get_by_label("Format").select_option("png")
    page.get_by_label("Include regions that join it").uncheck()
    mattes = [np.array(Image.open(io.BytesIO(png))) for png in zipped(export(page, "matte.zip"))]
    assert (np.array(mattes) == 255 * np.array(expected)).all()

    page.get_by_label("Format").select_option("prores")
    page.get_by_label("Include regions that join it").check()
    page.get_by_label("Invert").check()
    with av.open(str(export(page, "cutout.mov"))) as container:
        alpha = next(container.decode(video=0)).to_ndarray(format="rgba")[..., 3]
    assert (alpha[expected[0]] == 0).all()
    assert alpha.max() == 255


def test_dragging_picks_every_region_on_the_way_and_is_undone_at_once(page, segmented):
    labels, y, across = segmented.result.labels(0), HEIGHT // 2, range(20, 140, 12)
    page.mouse.move(*place(page, across[0], y))
    page.mouse.down()
    for x in across:
        page.mouse.move(*place(page, x, y))
    page.mouse.up()
    assert len(set(labels[y, across])) > 2
    assert (matte_shown(page) == np.isin(labels, labels[y, across])).all()
    button(page, "Undo").click()
    assert not matte_shown(page).any()


def test_a_matte_is_picked_and_exported_by_keyboard_alone(page, segmented):
    keys = page.keyboard
    tab_to(page, page.get_by_role("application", name="Source picture"))
    keys.press(".")
    expect_frame(page, 1)
    labels = segmented.result.labels(1)

    def announced():
        return int(page.locator("#spoken").text_content().split(",")[0].removeprefix("Region "))

    visited = []
    for _ in np.unique(labels):
        keys.press("n")
        visited.append(announced())
    assert sorted(visited) == np.unique(labels).tolist()
    keys.press("p")
    keys.press("Enter")
    expect(page.locator("#spoken")).to_contain_text("of the frame, in the matte")
    for key in ["Shift+ArrowLeft", "Shift+ArrowUp"] * 22:
        keys.press(key)
    assert announced() == labels[0, 0] != visited[-2]
    keys.press("Space")

    tab_to(page, radio(page, "Video"))
    keys.press("ArrowRight")
    tab_to(page, button(page, "Export"))
    keys.press("Enter")
    ready = button(page, "Download matte.mp4")
    expect(ready).to_be_visible()
    tab_to(page, ready)
    with page.expect_download() as started:
        keys.press("Enter")
    matte = decoded(started.value.path())[1][..., 0] > 127
    assert (matte == np.isin(labels, [visited[-2], labels[0, 0]])).mean() > 0.99


def test_every_other_export_takes_the_level_and_the_range(page, segmented):
    set_level(page, 6)
    page.mouse.click(*place(page, 4, 4))
    page.get_by_label("First frame").fill("2")
    page.get_by_label("Last frame").fill("1")
    button(page, "Export").click()
    expect(alert(page, "is before first_frame")).to_be_visible()
    page.get_by_label("Last frame").fill("4")
    labels = list(segmented.result.iter_labels(2, 4, 6))

    page.get_by_label("Style").select_option("cartoon")
    page.get_by_label("Paint the picked regions").check()
    page.get_by_label("Colour to paint them").fill("#00ff00")
    pictures = decoded(export(page, "cartoon.mp4"))
    painted = pictures[0][labels[0] == segmented.result.labels(0, 6)[4, 4]]
    assert len(pictures) == 3
    assert np.median(painted, axis=0) == pytest.approx([0, 255, 0], abs=8)

    radio(page, "SVG").check()
    assert [b"#00ff00" in svg for svg in zipped(export(page, "svg.zip"))] == [True] * 3

    radio(page, "Labels").check()
    maps = [np.array(Image.open(io.BytesIO(png))) for png in zipped(export(page, "labels.zip"))]
    assert (np.array(maps) @ [1, 256, 65536] == labels).all()

    radio(page, "COCO").check()
    coco = json.loads(export(page, "coco.json").read_text())
    assert len(coco["annotations"]) == sum(len(np.unique(frame)) for frame in labels)

    radio(page, "Tracks").check()
    tracks = json.loads(export(page, "tracks.json").read_text())
    assert [frame["frame"] for frame in tracks["frames"]] == [2, 3, 4]
    expect(page.locator("#export-list li").first).to_contain_text("6 regions, frames 2–4")
    button(page, "Delete tracks.json").click()
    expect(button(page, "Download tracks.json")).to_have_count(0)

    assert len(decoded(download(page, "regions.mp4"))) == FRAMES


def test_a_frame_that_cannot_be_fetched_is_reported_and_tried_again(page, segmented):
    page.context.set_offline(True)
    button(page, "Next frame").click()
    expect(alert(page, "cannot be reached").first).to_be_visible()
    page.context.set_offline(False)
    seek(page, 2)
    seek(page, 1)
    assert_shows(page, segmented, 1)
    expect(page.locator("#viewer-error")).to_be_empty()


def test_a_phone_shows_it_all_and_picks_by_tap(new_page, segmented):
    window = {"width": 320, "height": 640}
    page = new_page(segmented.url, viewport=window, has_touch=True)
    expect_frame(page, 0)
    page.touchscreen.tap(*place(page, 4, 4))
    labels = segmented.result.labels(0)
    assert (matte_shown(page) == (labels == labels[4, 4])).all()
    assert page.evaluate("document.documentElement.scrollWidth") == window["width"]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        brightness = np.median(Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("L"))
        assert (brightness > 128) == (scheme == "light")


def test_portrait_video_keeps_its_shape_and_fits_the_window(new_page, embedded, tmp_path):
    write_sample(tmp_path / "portrait.mp4", size=(54, 96), frames=2)
    job = embedded.submit(tmp_path / "portrait.mp4")
    page = new_page(f"{embedded.url}/#job={job['id']}")
    expect_frame(page, 0)
    for width, height in ((1280, 720), (375, 667)):
        page.set_viewport_size({"width": width, "height": height})
        left, right = (pane.bounding_box() for pane in page.get_by_role("application").all())
        assert left["y"] == right["y"]
        assert left["width"] / left["height"] == pytest.approx(54 / 96, abs=0.01)
        assert right["x"] + right["width"] < width
        controls = page.get_by_role("slider", name="Level of detail").bounding_box()
        assert controls["y"] + controls["height"] < height


def test_label_pngs_decode_exactly_with_every_row_filter(page):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 256, (HEIGHT, 1 + 3 * WIDTH), np.uint8)
    rows[:, 0] %= 5
    data = zlib.compress(rows.tobytes())
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 2, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + data[:999], b"IDAT" + data[999:], b"IEND"
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    ids = page.evaluate(
        """async hex => {
            const { decodeLabels } = await import("/js/result/png.js");
            const bytes = Uint8Array.from(hex.match(/../g), pair => parseInt(pair, 16));
            const { width, height, idAt } = await decodeLabels(bytes.buffer);
            const at = (_, i) => idAt(i % width, Math.floor(i / width));
            return Array.from({ length: width * height }, at).join();
        }""",
        png.hex(),
    )
    expected = np.array(Image.open(io.BytesIO(png))) @ [1, 256, 65536]
    assert [int(id) for id in ids.split(",")] == expected.ravel().tolist()
