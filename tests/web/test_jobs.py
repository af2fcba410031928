"""Submitting, following, listing and deleting jobs on the page."""

import base64
import hashlib
import re

import pytest
from playwright.sync_api import expect

from segcore import Params
from tests.harness.service import Deployment
from tests.video.footage import write
from tests.web.support import (
    KEY,
    OTHER_KEY,
    alert,
    button,
    download,
    expect_frame,
    open_job_id,
    seek,
    tab_to,
)

pytestmark = pytest.mark.slow


def choose(page, path, content=None):
    if content is not None:
        path.write_bytes(content)
    page.locator("#file").set_input_files(path)


def row_of(page, id):
    return page.locator(f"#job-list a[href='#job={id}']")


def test_a_dropped_video_is_segmented_listed_reopened_and_deleted(new_page, embedded, tiny_video):
    name = '<img src=x onerror="alert(1)"> & 動画.mp4'
    page = new_page(f"{embedded.url}/#job=missing")
    expect(alert(page, "There is no job 'missing'")).to_be_visible()
    dropped = page.evaluate_handle(
        """([name, content]) => {
            const transfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(content), letter => letter.charCodeAt(0));
            transfer.items.add(new File([bytes], name));
            return transfer;
        }""",
        [name, base64.b64encode(tiny_video.read_bytes()).decode()],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    page.get_by_role("radio", name="Fast").check()
    page.get_by_label("Regions in a frame").fill("25")
    page.get_by_text("Trim and shrink").click()
    page.get_by_label("Longer side").fill("48")
    button(page, "Segment").click()
    id = open_job_id(page)
    expect_frame(page, 0)
    params = embedded.job({"id": id})["params"]
    assert (params["preset"], params["regions"], params["max_size"]) == ("fast", 25, 48)

    page.reload()
    expect_frame(page, 0)
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(row_of(page, id)).to_contain_text(name)
    expect(row_of(page, id)).to_have_attribute("aria-current", "page")
    page.get_by_role("link", name="New video").click()
    expect(button(page, "Segment")).to_be_visible()
    row_of(page, id).click()
    expect(page.locator("#job-facts")).to_contain_text("48×32 · 8 frames")

    button(page, "Delete job").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Delete {name}?")
    assert page.locator("img[src=x]").count() == 0
    page.keyboard.press("Escape")
    button(page, "Delete job").click()
    assert embedded.get(f"/v1/jobs/{id}").status_code == 200
    button(page, "Delete").click()
    expect(row_of(page, id)).to_have_count(0)
    assert embedded.get(f"/v1/jobs/{id}").status_code == 404


def test_a_job_is_watched_cancelled_and_run_again_by_keyboard(new_page, embedded, tmp_path):
    # Minutes of work, so that the job is still running however slow the browser is.
    endless = write(tmp_path / "endless.h264", 30, "h264")
    endless.write_bytes(400 * endless.read_bytes())
    page = new_page(embedded.url)
    with page.expect_file_chooser() as chooser:
        # The browser starts to intercept the dialog a moment later, so the key cannot come first.
        tab_to(page, page.locator("#file"))
        page.keyboard.press("Space")
    chooser.value.set_files(endless)
    tab_to(page, page.get_by_role("radio", name="Balanced"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    first = {"id": open_job_id(page)}
    tab_to(page, button(page, "Cancel job"))
    expect(page.get_by_role("img", name="The regions of the latest frame")).to_be_visible()
    expect(page.locator("#counts")).to_contain_text("of 12,000 frames")
    expect(page.locator("#preview")).not_to_have_js_property("naturalWidth", 0)
    page.keyboard.press("Enter")
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
    assert embedded.job(first)["status"] == "cancelled"

    tab_to(page, page.get_by_role("link", name="Segment again"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name="Quality")).to_be_checked()
    tab_to(page, page.get_by_text("Trim and shrink"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("End (s)"))
    page.keyboard.type("0.1\n")
    second = {"id": open_job_id(page)}
    expect(page.locator("#job-facts")).to_contain_text("3 frames")
    assert embedded.job(second)["video_id"] == embedded.job(first)["video_id"]


def test_refusals_and_failures_are_shown_plainly(new_page, embedded, tmp_path):
    page = new_page(embedded.url)
    button(page, "Segment").click()
    expect(alert(page, "Choose a video first")).to_be_visible()

    page.get_by_label("Regions in a frame").fill("33")
    choose(page, tmp_path / "notes.mp4", b"Not a video at all.")
    button(page, "Segment").click()
    expect(
        alert(page, embedded.post_video(b"Not a video at all.").json()["detail"])
    ).to_be_visible()
    expect(page.get_by_label("Regions in a frame")).to_have_value("33")

    # The service starts a job from a URL before it can know that there is no such video.
    with Deployment(tmp_path, source_allow="127.0.0.1/32") as deployment:
        api = deployment.serve(workers=1)
        job = api.wait(api.post("/v1/jobs", json={"source_url": f"{api.url}/none.mp4"}).json())
        page.goto(f"{api.url}/#job={job['id']}")
        expect(alert(page, f"The job failed. {job['error']['message']}")).to_be_visible()
        expect(row_of(page, job["id"])).to_contain_text("Failed")


def test_an_upload_shows_its_progress_and_can_be_cancelled(new_page, embedded, tmp_path):
    page = new_page(embedded.url)
    choose(page, tmp_path / "slow.mp4", bytes(3_000_000))
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 20_000}
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", slow)
    button(page, "Segment").click()
    expect(page.locator("#upload-text")).to_have_text(
        re.compile(r"Uploading: \S+\s[kM]B of 3.0\sMB")
    )
    page.evaluate("location.hash = 'job=missing'")
    expect(alert(page, "There is no job")).to_be_visible()
    expect(page.locator("#upload")).to_contain_text("slow.mp4")
    with page.expect_event("requestfailed"):
        button(page, "Cancel upload").click()
    expect(page.locator("#upload")).to_be_hidden()
    expect(page.locator("#upload-error")).to_be_empty()


def jobs_named(api, name):
    return [job for job in api.get("/v1/jobs").json()["items"] if job["video_name"] == name]


def test_cancelling_after_the_whole_file_has_gone_leaves_no_job(
    new_page, embedded, tiny_video, tmp_path
):
    page, held = new_page(embedded.url), []
    page.route("**/v1/videos", lambda route: held.append(route))
    choose(page, tmp_path / "cancelled.mp4", tiny_video.read_bytes())
    with page.expect_request("**/v1/videos"):
        button(page, "Segment").press("Enter")
    page.keyboard.press("Enter")
    expect(button(page, "Segment")).to_be_focused()
    expect(page.locator("#file-name")).to_have_text("cancelled.mp4")
    assert not jobs_named(embedded, "cancelled.mp4")


def test_a_lost_reply_makes_one_job_and_a_file_can_be_chosen_again(
    new_page, embedded, tiny_video, tmp_path
):
    page = new_page(embedded.url)
    choose(page, tmp_path / "once.mp4", tiny_video.read_bytes())
    other = "() => { const t = new DataTransfer(); t.items.add(new File([''], 'b.mp4')); return t }"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(other)})
    expect(page.locator("#file-name")).to_have_text("b.mp4")
    expect(page.locator("#file")).to_have_value("")
    choose(page, tmp_path / "once.mp4")

    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route("**/v1/jobs", lose_reply, times=1)
    button(page, "Segment").click()
    assert [open_job_id(page)] == [job["id"] for job in jobs_named(embedded, "once.mp4")]


def test_a_job_shows_its_range_and_keeps_unlisted_parameters(new_page, embedded, tiny_video):
    params = {"start": 0.04, "end": 0.25, "max_fps": 12, "merging": {"window": 48}}
    first = embedded.succeeded(embedded.submit(tiny_video, params=params))
    page = new_page(f"{embedded.url}/#job={first['id']}")
    facts = "0:00.04 to 0:00.25 · at most 12 frames a second"
    expect(page.locator("#job-facts")).to_contain_text(facts)
    page.get_by_role("link", name="Segment again").click()
    expect(page.locator("#carried")).to_contain_text("merging")
    page.get_by_role("radio", name="Fast").check()
    page.get_by_label("Frames a second").fill("")
    button(page, "Segment").click()
    second = embedded.job({"id": open_job_id(page)})["params"]
    wanted = Params.model_validate(params | {"preset": "fast", "max_fps": None})
    assert second == wanted.model_dump(mode="json")


def test_on_a_phone_errors_are_in_view_and_come_before_the_upload(new_page, embedded, tiny_video):
    page, posted = new_page(embedded.url, viewport={"width": 390, "height": 600}), []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.url))
    button(page, "Segment").click()
    expect(alert(page, "Choose a video first")).to_be_in_viewport(ratio=0.99)
    choose(page, tiny_video)
    page.get_by_text("Trim and shrink").click()
    page.get_by_label("Start (s)").fill("90")
    page.get_by_label("End (s)").fill("1")
    button(page, "Segment").click()
    end = page.get_by_label("End (s)")
    expect(end).to_be_focused()
    expect(end).to_have_js_property("validationMessage", "The end must be after the start.")
    assert not posted

    # Only the service knows the video's length. Its refusal costs no second upload.
    end.fill("")
    button(page, "Segment").click()
    expect(alert(page, re.compile("start", re.I))).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Start (s)").fill("")
    button(page, "Segment").click()
    open_job_id(page)
    assert len([url for url in posted if url.endswith("/v1/videos")]) == 1


def test_a_long_queue_a_restart_and_a_limit_on_uploads(new_page, tiny_video, tmp_path):
    with Deployment(tmp_path, max_upload_bytes=1_000_000) as deployment:
        api = deployment.serve()
        oldest = api.submit(tiny_video)
        for _ in range(21):
            newest = api.post("/v1/jobs", json={"video_id": oldest["video_id"]}).json()
        page = new_page(f"{api.url}/#job={newest['id']}")
        expect(page.locator("#phase")).to_have_text("Queued behind 21 jobs")
        expect(page.locator("#job-list li")).to_have_count(20)
        button(page, "Show older jobs").click()
        expect(row_of(page, oldest["id"])).to_be_visible()
        expect(button(page, "Show older jobs")).to_be_hidden()

        api.process.kill()
        expect(alert(page, "Still trying")).to_be_visible()
        api.process.start()
        expect(page.locator("#job-error")).to_be_empty()
        api.post(f"/v1/jobs/{newest['id']}/cancel").raise_for_status()
        expect(page.get_by_text("This job was cancelled")).to_be_visible()

        # The service refuses this one while the browser is still sending it.
        page.get_by_role("link", name="New video").click()
        choose(page, tmp_path / "large.mp4", bytes(30_000_000))
        button(page, "Segment").click()
        expect(alert(page, "past the limit")).to_be_visible()


def test_with_a_key_on_s3_the_key_is_asked_for_and_stays_out_of_urls(new_page, guarded, tiny_video):
    page = new_page(guarded.url)
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    field = page.get_by_label("API key", exact=True)
    expect(field).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(alert(page, "The API key is not known")).to_be_visible()
    page.keyboard.type(f" {KEY} \n")
    expect(field).to_be_hidden()

    def still_queued(route):
        """Has the page listen for events, even if the job has beaten its first request."""
        route.fulfill(json=route.fetch().json() | {"status": "queued"})

    page.route("**/v1/jobs/*", still_queued, times=1)
    choose(page, tiny_video)
    button(page, "Segment").click()
    job = guarded.succeeded({"id": open_job_id(page)})
    expect_frame(page, 0)
    page.reload()
    seek(page, 5)
    [labels] = (artefact for artefact in job["artefacts"] if artefact["name"] == "labels.mkv")
    saved = download(page, button(page, "Download labels.mkv"))
    assert hashlib.sha256(saved.path().read_bytes()).hexdigest() == labels["sha256"]
    assert {"token=" in url for url in urls if "/events" in url} == {True}
    own = (guarded.url, guarded.deployment.s3.url, "data:")
    assert not [url for url in urls if KEY in url or not url.startswith(own)]

    # The operator withdraws the key, and another tenant's is entered.
    page.evaluate("sessionStorage.setItem('segcore.key', 'withdrawn')")
    button(page, "Next frame").click()
    field.fill(OTHER_KEY)
    field.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Job not found")
    expect(page.locator("#job-list li")).to_have_count(0)

    button(page, "Forget key").click()
    expect(field).to_be_visible()
