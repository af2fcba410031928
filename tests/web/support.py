"""Videos for the page, and ways to see what it shows."""

import base64
import io
from pathlib import Path

import av
import numpy as np
from PIL import Image
from playwright.sync_api import expect

from segcore.evaluation.sample import sample_scene

KEY, OTHER_KEY = "correct-horse", "battery-staple"
PATIENCE_MS = 60_000
"""The first job of a service may have to compile the kernels."""
WIDTH, HEIGHT, FRAMES, CUT = 160, 96, 20, 10
ZOOM = 4
"""The page paints a result of this size so many times larger."""


def disc(frame):
    """(H, W): a disc that moves to the right through the first shot."""
    y, x = np.indices((HEIGHT, WIDTH))
    return (np.hypot(x - 40 - 3 * frame, y - 48) < 20) & (frame < CUT)


def write_two_shots(path):
    """Write FFV1, which no browser plays, and return its pictures."""
    shot = np.array(list(sample_scene((WIDTH, HEIGHT), CUT).frames(CUT)))
    pictures = np.concatenate([shot // 2, 255 - shot[:, ::-1]])
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 24, width=WIDTH, height=HEIGHT, pix_fmt="bgr0")
        for frame, picture in enumerate(pictures):
            picture[disc(frame)] = 40, 230, 240
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return pictures


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def radio(page, name):
    return page.get_by_role("radio", name=name, exact=True)


def alert(page, text):
    return page.get_by_role("alert").filter(has_text=text)


def open_job_id(page):
    page.wait_for_url("**/#job=*")
    return page.url.partition("#job=")[2]


def expect_frame(page, frame):
    expect(page.locator("#frame-number")).to_have_text(f"frame {frame}")


def seek(page, frame):
    page.get_by_role("slider", name="Frame").fill(str(frame))
    expect_frame(page, frame)


def settled(page):
    """Wait until the picture is the one that the controls ask for."""
    expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")


def pixels(image):
    return np.array(Image.open(io.BytesIO(image)).convert("RGBA")).astype(int)


def shown(page):
    """(H, W, 4) RGBA, with one pixel for each of the result's."""
    settled(page)
    url = page.locator("#canvas").evaluate("canvas => canvas.toDataURL()")
    picture = pixels(base64.b64decode(url.partition(",")[2]))
    return picture.reshape(HEIGHT, ZOOM, WIDTH, ZOOM, 4).mean(axis=(1, 3))


def place(page, x, y):
    """Where a pixel of the result is in the window."""
    picture = page.get_by_role("application", name="Picture")
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    across, down = (x + 0.5) / WIDTH, (y + 0.5) / HEIGHT
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    page.mouse.move(*place(page, *start))
    page.mouse.down()
    page.mouse.move(*place(page, *end), steps=3)
    page.mouse.up()


def track(page):
    button(page, "Track").click()
    expect(page.locator("#object-list li:not([data-state=tracked])")).to_have_count(0)


def download(page, target):
    with page.expect_download() as started:
        target.click()
    return started.value


def export(page):
    """Order the export that the form describes. Returns its row once it is done."""
    with page.expect_response(lambda answer: answer.url.endswith("/exports")) as ordered:
        button(page, "Start the export").click()
    assert ordered.value.status == 202, ordered.value.text()
    row = page.locator(f"#export-list [data-id='{ordered.value.json()['id']}']")
    expect(row).to_have_attribute("data-status", "succeeded")
    return row


def exported(page):
    return Path(download(page, export(page).locator(".download")).path())


def tab_to(page, target):
    for _ in range(150):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {target}")
