"""The page's main path in Firefox. Playwright drives only its own build, so this is Marionette."""

import shutil

import pytest
from marionette_driver import By
from marionette_driver.marionette import Marionette

from tests.harness.processes import free_port, wait_for

pytestmark = pytest.mark.slow

# The mean opacity of the picture, 0 to 1.
OPACITY = """
    const canvas = document.querySelector("#canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let sum = 0;
    for (let at = 3; at < data.length; at += 4) sum += data[at];
    return sum / (255 * canvas.width * canvas.height);
"""


@pytest.fixture
def firefox(tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        pytest.skip("put firefox on PATH")
    log = str(tmp_path / "firefox.log")
    browser = Marionette(bin=path, port=free_port(), headless=True, gecko_log=log)
    try:
        browser.start_session()
        browser.timeout.implicit = 120
        browser.set_window_rect(width=1280, height=900)
        yield browser
    finally:
        browser.cleanup()


def test_a_video_is_segmented_and_an_object_cut_out(firefox, embedded, two_shots):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    firefox.navigate(embedded.url)
    find("#file").send_keys(str(two_shots[0]))
    find("#submit").click()
    find("#editor[aria-busy=false] [name=tab][value=objects]").click()

    picture = find("#picture")
    width, height = picture.rect["width"], picture.rect["height"]
    mouse = firefox.actions.sequence("pointer", "mouse")
    mouse.pointer_move(int(-0.385 * width), int(-0.23 * height), origin=picture).pointer_down()
    mouse.pointer_move(int(-0.115 * width), int(0.23 * height), origin=picture).pointer_up()
    mouse.perform()
    find("#track[aria-disabled=false]").click()
    find("#object-list [data-state=tracked]")
    find("[name=objects_view][value=cutout]").click()
    wait_for(lambda: 0.06 < firefox.execute_script(OPACITY) < 0.11, 60)  # The disc is 8%.

    find("#play").click()
    wait_for(lambda: find("#frame-number").text != "frame 0", 60)
    find("#play").click()
    find("[name=tab][value=export]").click()
    find("#export button").click()
    assert "Cartoon video" in find("#export-list [data-status=succeeded]").text
    assert not any(error.text for error in firefox.find_elements(By.CSS_SELECTOR, ".error"))
