"""Marking, correcting, styling and exporting on the page, against the truth and the exports."""

import json
import re
import zipfile
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from segcore.evaluation.sample import write_sample
from tests.harness.processes import wait_for
from tests.web.support import (
    CUT,
    FRAMES,
    KEY,
    alert,
    button,
    disc,
    download,
    drag,
    expect_frame,
    export,
    exported,
    pixels,
    place,
    radio,
    seek,
    settled,
    shown,
    tab_to,
    track,
)

pytestmark = pytest.mark.slow

DISC_BOX = (19, 27), (61, 69)
PINK = np.array([255, 45, 125])
IN_BOTH_MODES = pytest.mark.parametrize("api", ["embedded", "guarded"], indirect=True)


@pytest.fixture
def api(request):
    return request.getfixturevalue(getattr(request, "param", "embedded"))


@pytest.fixture
def job(api, two_shots):
    """A job of its own for each test, since objects are stored with it."""
    id = api.succeeded(api.submit(two_shots[0], params={"regions": 40}))["id"]
    return SimpleNamespace(id=id, path=f"/v1/jobs/{id}", url=f"{api.url}/#job={id}")


@pytest.fixture
def page(new_page, job):
    page = new_page(job.url, KEY)
    expect_frame(page, 0)
    return page


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture
def tinted(two_shots):
    """Gives (H, W): where the picture is nearer to the first object's pink than its source is."""

    def tinted(page):
        picture = shown(page)[..., :3]
        source = two_shots[1][int(page.get_by_role("slider", name="Frame").input_value())]
        distances = [np.linalg.norm(each - PINK, axis=2) for each in (picture, source)]
        return distances[0] < 0.75 * distances[1]

    return tinted


def zipped(path):
    with zipfile.ZipFile(path) as archive:
        return [archive.read(name) for name in sorted(archive.namelist())]


def decoded(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]


def prompts(api, job, name="object-1"):
    return api.get(f"{job.path}/objects/{name}").json().get("prompts")


def mark_disc(page):
    radio(page, "Objects").check()
    drag(page, *DISC_BOX)
    track(page)


@IN_BOTH_MODES
def test_an_object_is_marked_corrected_and_exported_as_shown(new_page, page, job, tinted):
    radio(page, "Objects").check()
    drag(page, *DISC_BOX)
    assert overlap(tinted(page), disc(0)) > 0.8
    page.get_by_label("Name").fill("the disc")
    page.get_by_label("Name").press("Enter")
    expect(page.locator("#object-list .name")).to_have_text(["the-disc"])
    track(page)
    seek(page, 6)
    assert overlap(tinted(page), disc(6)) > 0.8

    # Part of the cup is added on a later frame, and that shows at once.
    assert not tinted(page)[65, 103]
    page.mouse.click(*place(page, 103, 65))
    assert tinted(page)[65, 103]
    track(page)
    expect(page.locator("#lanes .prompt")).to_have_count(2)
    expect(page.locator("#cuts span")).to_have_count(1)
    expect(page.locator("#lanes .stretch")).to_have_attribute("title", re.compile("0 to 9$"))

    elsewhere = new_page(job.url, KEY)
    button(elsewhere, "Prompts for the-disc on frame 6").click()
    expect_frame(elsewhere, 6)
    radio(elsewhere, "Export").check()
    elsewhere.get_by_label("What").select_option("matte")
    elsewhere.get_by_label("Format").select_option("rgba")
    for edge in ("soft", "hard"):
        elsewhere.get_by_label("Edge").select_option(edge)
        cutouts = [pixels(png) for png in zipped(exported(elsewhere))]
        for frame in (3, 6, CUT + 1):
            seek(elsewhere, frame)
            assert np.abs(shown(elsewhere)[..., 3] - cutouts[frame][..., 3]).mean() < 2
        assert cutouts[6][65, 103, 3] == 255 and not cutouts[CUT + 1][..., 3].any()


def test_clicks_add_and_remove_and_are_undone_on_their_own_frames(page, api, job, tinted):
    radio(page, "Objects").check()
    page.mouse.click(*place(page, 40, 48))
    seek(page, 4)
    page.mouse.click(*place(page, 5, 6), button="right")
    radio(page, "Removes").check()
    page.mouse.click(*place(page, 7, 8))
    expect(page.locator("#marks .removes")).to_have_count(2)
    wanted = [(0, 40, 48, True), (4, 5, 6, False), (4, 7, 8, False)]

    def saved():
        clicks = (prompts(api, job) or {}).get("clicks", [])
        return [(each["frame"], each["x"], each["y"], each["add"]) for each in clicks]

    wait_for(lambda: saved() == wanted, 30)
    button(page, "Clear this frame").click()
    wait_for(lambda: saved() == wanted[:1], 30)
    for _ in range(4):
        page.keyboard.press("z")
    expect_frame(page, 0)
    wait_for(lambda: saved() == [], 30)
    assert not tinted(page)[48, 40]


def test_several_objects_are_kept_and_deleted_after_a_question(page, api, job, tmp_path):
    mark_disc(page)
    button(page, "New object").click()
    corner = np.zeros_like(disc(0))
    corner[:20, 120:] = True
    Image.fromarray(corner).save(tmp_path / "mask.png")
    page.locator("#mask-file").set_input_files(tmp_path / "mask.png")
    expect(button(page, "Prompts for object-2 on frame 0")).to_be_visible()
    track(page)
    radio(page, "Cut-out").check()
    assert shown(page)[[8, 48], [145, 40], 3].tolist() == [255, 0]
    page.get_by_role("radio", name="object-1").check()
    assert shown(page)[[8, 48], [145, 40], 3].tolist() == [0, 255]

    button(page, "Delete object-1").dblclick()
    button(page, "Delete").click()
    expect(page.locator("#object-list .name")).to_have_text(["object-2"])
    wait_for(lambda: len(api.get(f"{job.path}/objects").json()["items"]) == 1, 30)


def test_a_style_on_an_object_is_exported_as_shown_and_outlives_a_reload(page, two_shots):
    mark_disc(page)
    radio(page, "Style").check()
    page.get_by_label("Look").select_option("cartoon")
    page.get_by_role("slider", name="Lines").fill("0.9")
    page.get_by_role("slider", name="Level of detail").fill("12")
    page.get_by_label("Recolour").select_option("object-1")
    page.get_by_label("The object’s new colour").fill("#ff2000")
    page.get_by_label("Background", exact=True).select_option("colour")
    seek(page, 5)
    before = shown(page)
    page.reload()
    expect_frame(page, 5)
    expect(page.locator("#level-text")).to_have_text("12 regions")
    assert np.abs(shown(page) - before).mean() < 2
    assert before[48, 55, 0] > before[48, 55, 2] + 60
    assert before[4, 150, :3] == pytest.approx([255, 216, 77], abs=12)

    radio(page, "Export").check()
    picture = decoded(exported(page))[5]
    assert np.abs(picture - before[..., :3]).mean() < 5
    expect(page.locator("#export-list li")).to_contain_text("12 regions · lines 0.9")


def test_paint_and_a_background_image_outlive_a_reload_and_reach_the_export(page, tmp_path):
    mark_disc(page)
    paint = np.zeros((*disc(0).shape, 4), np.uint8)
    paint[42:54, 34:46] = 255, 0, 0, 255
    Image.fromarray(paint).save(tmp_path / "paint.png")
    Image.new("RGB", (900, 700), "blue").save(tmp_path / "sky.png")
    radio(page, "Style").check()
    page.get_by_label("Look").select_option("paint")
    page.locator("#paint-file").set_input_files(tmp_path / "paint.png")
    expect(page.locator("#painted")).to_have_text("Painted frames: 0")
    page.get_by_label("Background", exact=True).select_option("image")
    expect(page.locator("#caption")).to_contain_text("Choose an image")
    page.locator("#backdrop-file").set_input_files(tmp_path / "sky.png")
    expect(page.locator("#caption")).to_have_text("Paint shows in the export")
    page.reload()
    expect(page.locator("#painted")).to_have_text("Painted frames: 0")
    radio(page, "Export").check()
    picture = decoded(exported(page))[0]
    assert picture[48, 40] == pytest.approx([255, 0, 0], abs=30)
    assert picture[4, 150] == pytest.approx([0, 0, 255], abs=30)


def test_regrouping_round_an_object_opens_a_new_job_that_has_it(page, api, job):
    mark_disc(page)
    radio(page, "Regions").check()
    page.locator("#regroup-count").fill("15")
    page.get_by_label("Regions inside object-1").fill("2")
    button(page, "Regroup").click()
    expect(page.locator("#job-facts")).to_contain_text(re.compile("15 regions.*regrouped"))
    expect(page.locator("#lanes .stretch")).to_have_count(1)
    assert api.job({"id": page.url.partition("#job=")[2]})["from_job"] == job.id


def test_playing_keeps_to_the_clock_and_skips_frames_that_are_slow(page, two_shots):
    radio(page, "Objects").check()
    for frame in (FRAMES - 1, CUT, 3):
        seek(page, frame)
        assert np.abs(two_shots[1] - shown(page)[..., :3]).mean(axis=(1, 2, 3)).argmin() == frame

    # The page's clock is ours, and a frame arrives only when we let it.
    held = []
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.route("**/frames/*", lambda route: held.append(route))
    page.keyboard.press("Space")
    expect(button(page, "Pause")).to_be_visible()
    wait_for(lambda: page.evaluate("1") and len(held) == 3, 30)
    page.clock.run_for(250)
    held[0].continue_()
    wait_for(lambda: page.clock.run_for(0) or len(held) == 4, 30)
    expect_frame(page, 4)
    assert int(held[3].request.url.rpartition("/")[2]) >= 3 + 6
    page.keyboard.press("Space")
    expect(button(page, "Play")).to_be_visible()
    expect(page.locator("#marks span")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")


def test_an_object_is_marked_and_exported_by_keyboard_alone(page, api, job):
    keys = page.keyboard
    tab_to(page, radio(page, "Regions"))
    keys.press("ArrowRight")
    tab_to(page, page.get_by_role("application"))
    keys.press(".")
    expect_frame(page, 1)
    for key in [*["Shift+ArrowLeft"] * 4, "Enter", "b", "Shift+ArrowDown", "ArrowRight", "b"]:
        keys.press(key)
    keys.press("Delete")
    tab_to(page, button(page, "Track"))
    keys.press("Enter")
    expect(page.locator("#object-list li")).to_have_attribute("data-state", "tracked")
    saved = prompts(api, job)
    assert [tuple(click.values()) for click in saved["clicks"]] == [
        (1, 40, 48, True),
        (1, 42, 58, False),
    ]
    assert [tuple(box.values()) for box in saved["boxes"]] == [(1, 40, 48, 3, 11)]

    tab_to(page, radio(page, "Objects"))
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    tab_to(page, button(page, "Start the export"))
    keys.press("Enter")
    expect(button(page, "Download Cartoon video")).to_be_visible()


def test_exports_are_made_once_told_apart_and_deleted_after_a_question(page, api, job):
    rows = page.locator("#export-list li")
    page.get_by_role("slider", name="Level of detail").fill("6")
    radio(page, "Export").check()
    page.get_by_label("What").select_option("matte")
    button(page, "Start the export").click()
    expect(alert(page, "Mark and track an object first")).to_be_visible()
    page.get_by_label("What").select_option("tracks")
    page.get_by_label("First frame").fill("2")
    page.get_by_label("Last frame").fill("4")
    button(page, "Start the export").dblclick(delay=100)
    first = download(page, button(page, "Download Tracks"))
    assert [frame["frame"] for frame in json.loads(first.path().read_text())["frames"]] == [2, 3, 4]
    expect(rows).to_have_text([re.compile("6 regions · frames 2 to 4")])

    page.get_by_label("Last frame").fill("3")
    second = download(page, export(page).locator(".download"))
    assert first.suggested_filename != second.suggested_filename
    for kind in ("svg", "lines", "labels", "coco", "flow", "coordinates"):
        page.get_by_label("What").select_option(kind)
        export(page)
        settled(page)
        expect(page.locator("#frame-error")).to_have_text("")

    rows.first.locator(".remove").dblclick()
    expect(rows).to_have_count(8)
    button(page, "Delete").click()
    expect(rows).to_have_count(7)
    api.delete(f"/v1/jobs/{rows.first.get_attribute('data-id')}").raise_for_status()
    rows.first.locator(".download").click()
    expect(alert(page, "Could not download")).to_be_in_viewport()


def test_an_outage_is_reported_and_its_message_ends_with_it(page):
    page.context.set_offline(True)
    button(page, "Next frame").click()
    expect(alert(page, "cannot be reached").first).to_be_visible()
    page.context.set_offline(False)
    expect_frame(page, 1)
    expect(alert(page, "cannot be reached")).to_have_count(0)


def test_layers_open_in_distinct_colours(new_page, api, two_shots):
    job = api.submit(two_shots[0], params={"method": "layers", "layers": 2, "preset": "fast"})
    page = new_page(f"{api.url}/#job={job['id']}")
    expect_frame(page, 0)
    expect(page.locator("#level-text")).to_have_text(re.compile(r"\d+ layers"))
    assert np.ptp(shown(page)[..., :3], axis=2).mean() > 40


def test_a_phone_shows_it_all_and_marks_by_tap(new_page, job, tinted):
    window = {"width": 320, "height": 640}
    page = new_page(job.url, viewport=window, has_touch=True)
    expect_frame(page, 0)
    radio(page, "Objects").check()
    page.touchscreen.tap(*place(page, 40, 48))
    assert tinted(page)[48, 40]
    for tab in ("Regions", "Objects", "Style", "Export"):
        radio(page, tab).check()
        assert page.evaluate("document.documentElement.scrollWidth") == window["width"]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert (np.median(pixels(page.screenshot(full_page=True))[..., 1]) > 128) == (
            scheme == "light"
        )


def test_portrait_video_keeps_its_shape_and_fits_the_window(new_page, api, tmp_path):
    write_sample(tmp_path / "portrait.mp4", size=(54, 96), frames=2)
    page = new_page(f"{api.url}/#job={api.submit(tmp_path / 'portrait.mp4')['id']}")
    settled(page)
    for width, height in ((1280, 720), (375, 667)):
        page.set_viewport_size({"width": width, "height": height})
        picture = page.get_by_role("application").bounding_box()
        assert picture["width"] / picture["height"] == pytest.approx(54 / 96, abs=0.01)
        expect(page.get_by_role("slider", name="Frame")).to_be_in_viewport()
    radio(page, "Style").check()
    page.get_by_role("slider", name="Level of detail").scroll_into_view_if_needed()
    expect(page.get_by_role("application")).to_be_in_viewport(ratio=0.9)
