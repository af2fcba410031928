"""Videos for the page, and ways to see what it shows."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image
from playwright.sync_api import expect

from segcore.evaluation.sample import sample_scene
from segcore.results.result import Result

KEY = "correct-horse"
PATIENCE_MS = 120_000
"""The first job of a service may have to compile the kernels."""
WIDTH, HEIGHT, FRAMES, CUT = 160, 96, 20, 10
ZOOM = 4
"""The page paints a result of this size so many times larger."""


def write_two_shots(path):
    """Write FFV1, which no browser plays, and return its pictures."""
    shot = list(sample_scene((WIDTH, HEIGHT), CUT).frames(CUT))
    pictures = np.array(shot + [255 - picture[::-1] for picture in shot])
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 24, width=WIDTH, height=HEIGHT, pix_fmt="bgr0")
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return pictures


@dataclass
class Segmented:
    """A job's address on the page, with its source and its result as the library reads it."""

    url: str
    pictures: np.ndarray
    result: Result

    @classmethod
    def download(cls, api, job, pictures, folder):
        folder.mkdir()
        for artefact in job["artefacts"]:
            (folder / artefact["name"]).write_bytes(api.artefact(job, artefact["name"]))
        return cls(f"{api.url}/#job={job['id']}", pictures, Result.open(folder))

    def colours(self, frame, regions=None):
        """(H, W, 3): each region in its mean colour."""
        level = self.result.level(regions).columns
        return level.colour[np.searchsorted(level.id, self.result.labels(frame, regions))]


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


def set_level(page, regions):
    page.get_by_role("slider", name="Level of detail").fill(str(regions))


def canvas(page, id):
    """(H, W, 4) RGBA, with one pixel for each of the result's."""
    url = page.locator(f"#{id}").evaluate("canvas => canvas.toDataURL()")
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    return picture[ZOOM // 2 :: ZOOM, ZOOM // 2 :: ZOOM].astype(int)


def matte_shown(page):
    """(H, W): the pixels that the cut-out look keeps."""
    radio(page, "Cut-out").check()
    return canvas(page, "painted")[..., 3] > 0


def place(page, x, y, pane="Source"):
    """Where a pixel of the result is in the window."""
    picture = page.get_by_role("application", name=f"{pane} picture")
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    across, down = (x + 0.5) / WIDTH, (y + 0.5) / HEIGHT
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def download(page, name):
    with page.expect_download() as started:
        button(page, f"Download {name}").first.click()
    assert started.value.suggested_filename == name
    return Path(started.value.path())


def export(page, name):
    """Order the export that the form describes, and download it."""
    with page.expect_response(lambda answer: answer.request.method == "POST") as ordered:
        button(page, "Export").click()
    assert ordered.value.status == 202, ordered.value.text()
    row = page.locator(f"#export-list [data-id='{ordered.value.json()['id']}']")
    expect(row).to_have_attribute("data-status", "succeeded")
    return download(page, name)


def tab_to(page, target):
    for _ in range(150):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {target}")
