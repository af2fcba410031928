"""Videos and forms as people really send them, good and bad."""

import io
import json
import random
import socket
import zipfile

import av
import httpx
import numpy as np
import pytest
from PIL import Image

from segcore.evaluation.sample import sample_scene
from tests.harness.processes import wait_for
from tests.harness.service import problem

pytestmark = pytest.mark.slow


@pytest.fixture
def untouched(api):
    """Checks that a test leaves no job, video or file behind."""

    def state():
        lists = [api.get(f"/v1/{kind}").json()["items"] for kind in ("jobs", "videos")]
        return {item["id"] for items in lists for item in items} | api.deployment.stored("videos/")

    before = state()
    yield
    wait_for(lambda: not api.deployment.scratch_files())
    assert state() <= before


def put_part(api, part, content):
    send = api.put if part["url"].startswith("/") else httpx.put
    return send(part["url"], content=content[part["offset"] :][: part["bytes"]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("part_name", [None, "params.json"])
def test_params_come_as_a_field_or_a_file(embedded, tiny_video, encoding, part_name):
    files = {
        "video": ("clip.mp4", tiny_video.read_bytes()),
        "params": (part_name, json.dumps({"regions": 17}).encode(encoding)),
    }
    job = embedded.post("/v1/jobs", files=files).raise_for_status().json()
    assert embedded.succeeded(job)["params"]["regions"] == 17


@pytest.mark.parametrize("name", ["видео 動画 🎬.mov", '../../a "b"; c\r\nd: e', "x.txt", "a\\b"])
def test_a_file_name_stays_text(api, tiny_video, name):
    job = api.succeeded(api.submit(tiny_video, name=name))
    assert job["video_name"] == json.loads(api.artefact(job, "manifest.json"))["source"]["name"]
    assert job["video_name"] == name
    assert api.get(f"/v1/jobs/{job['id']}/source").content == tiny_video.read_bytes()


def test_a_zip_of_images_is_a_video(embedded):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as images:
        for number in (10, 2, 1):
            with images.open(f"shot/{number}.png", "w") as file:
                Image.new("RGB", (40, 30), (number * 20, 0, 0)).save(file, "PNG")
    job = embedded.succeeded(embedded.submit(archive.getvalue(), name="shot.zip"))
    frames = (embedded.get(f"/v1/jobs/{job['id']}/frames/{n}?view=source") for n in range(3))
    reds = [np.asarray(Image.open(io.BytesIO(frame.content)))[0, 0, 0] for frame in frames]
    assert reds == [20, 40, 200]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty"),
        (b"These are minutes of a meeting.\n" * 50, "not_a_video"),
        (b"ffconcat version 1.0\nfile clip.mp4\n", "playlist"),
    ],
    ids=["empty", "text", "playlist"],
)
def test_what_is_no_video_is_refused(api, untouched, content, code):
    problem(api.post_video(content), 422, code)
    problem(api.post("/v1/videos", files={"video": ("clip.mp4", content)}), 422, code)


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({"params": {"regions": 5}}, "invalid_parameters", "regions"),
        ({"params": {"regoins": 50}}, "invalid_parameters", "regoins"),
        ({"params": {"start": 60}}, "invalid_parameters", "start"),
        ({"params": "{regions: 50}"}, "invalid_json", "params"),
        ({"params": "[" * 100_000}, "invalid_json", "params"),
        ({"params": '{"\\ud800": 1}'}, "invalid_parameters", ""),
        ({"regions": 50}, "invalid_parameters", "regions"),
        ({"priority": "high"}, "invalid_parameters", "priority"),
        ({"metadata": {"text": "x" * 20_000}}, "invalid_parameters", "metadata"),
        ({"metadata": '{"a":' * 300 + "1" + "}" * 300}, "invalid_parameters", "metadata"),
        ({"metadata": '{"a": "\\ud800"}'}, "invalid_parameters", "metadata"),
        ({"expires_at": "2001-01-01T00:00:00Z"}, "invalid_parameters", "expires_at"),
        ({"webhook_url": "file:///hook"}, "invalid_parameters", "webhook_url"),
        ({"video_id": "too"}, "video_missing", "video_id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_field_is_named(api, untouched, tiny_video, fields, code, named):
    assert named in problem(api.post_video(tiny_video, **fields), 422, code)


def test_a_wrong_body_is_explained(api, untouched):
    problem(api.post("/v1/jobs", data={"video": "clip.mp4"}), 415, "unsupported_media_type")
    assert "@" in problem(api.post("/v1/jobs", files={"video": (None, "a")}), 422, "video_missing")
    problem(api.post("/v1/jobs", json={"video_id": "none"}), 404, "video_not_found")
    problem(api.post("/v1/jobs", json={"metadata": {"a": "x" * 2**20}}), 413, "too_large")
    url, as_json = "/v1/jobs/none/exports", {"content-type": "application/json"}
    problem(api.post(url, data={"kind": "coco"}), 415, "unsupported_media_type")
    assert "column 2" in problem(api.post(url, content="{,}", headers=as_json), 422, "invalid_json")
    assert "'kind' is required" in problem(api.post(url, json={}), 422, "invalid_parameters")
    assert problem(api.post(url), 422, "invalid_parameters") == "body: Field required"
    problem(api.get("/v1/nothing"), 404, "not_found")
    problem(api.put("/v1/jobs"), 405, "method_not_allowed")


def test_an_upload_that_breaks_off_leaves_nothing(api, untouched, tiny_video):
    content = tiny_video.read_bytes() + bytes(3_000_000)
    request = api.build_request("POST", "/v1/jobs", files={"video": ("clip.mp4", content)})
    half, headers = request.read()[:2_000_000], {"content-type": request.headers["content-type"]}
    problem(api.post("/v1/jobs", content=half, headers=headers), 400, "incomplete_upload")

    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as connection:
        connection.sendall(f"POST /v1/jobs HTTP/1.1\r\n{head}\r\n".encode() + half)
        wait_for(api.deployment.scratch_files)


def test_a_video_is_uploaded_once_and_kept_while_in_use(api, tiny_video):
    answer = api.post("/v1/videos", files={"video": ("clip.mp4", tiny_video.read_bytes())})
    video, url = answer.json(), answer.headers["location"]
    assert (answer.status_code, video["status"], video["info"]["width"]) == (201, "ready", 96)
    job = api.succeeded(api.post("/v1/jobs", json={"video_id": video["id"]}).json())
    assert job["id"] in problem(api.delete(url), 409, "video_in_use")
    api.delete(f"/v1/jobs/{job['id']}")
    assert api.get("/v1/videos").json()["items"][0] == api.get(url).json()
    assert api.delete(url).status_code == 204
    assert not api.deployment.stored(video["id"])


def test_a_large_video_goes_up_in_parts_and_cannot_change(api, tiny_video):
    padding = 17 * 2**20  # An MP4 box that players skip.
    content = tiny_video.read_bytes() + padding.to_bytes(4) + b"free" + bytes(padding - 8)
    video = api.post("/v1/videos", json={"name": "big.mp4", "bytes": len(content)}).json()
    url, (first, second) = f"/v1/videos/{video['id']}", video["parts"]
    assert first["url"].startswith(api.deployment.s3.url if api.deployment.s3 else "/v1/")

    assert put_part(api, second, content[:-1]).is_client_error
    assert put_part(api, second, content).is_success
    problem(api.post(f"{url}/complete"), 409, "parts_missing")
    problem(api.post("/v1/jobs", json={"video_id": video["id"]}), 409, "video_not_ready")
    [outstanding] = api.get(f"{url}/parts").json()["parts"]
    for part in (outstanding, first):
        assert put_part(api, part, content).is_success
    for _ in range(2):
        assert api.post(f"{url}/complete").json()["status"] == "ready"

    assert put_part(api, first, bytes(len(content))).is_client_error
    job = api.succeeded(api.post("/v1/jobs", json={"video_id": video["id"]}).json())
    assert api.get(f"/v1/jobs/{job['id']}/source").content == content


def test_parts_that_make_no_video_are_rejected_and_removed(api):
    video = api.post("/v1/videos", json={"bytes": 1000}).json()
    put_part(api, video["parts"][0], b"not video " * 100).raise_for_status()
    problem(api.post(f"/v1/videos/{video['id']}/complete"), 422, "not_a_video")
    rejected = api.get(f"/v1/videos/{video['id']}").json()
    assert (rejected["status"], rejected["error"]["code"]) == ("rejected", "not_a_video")
    assert not api.deployment.stored(video["id"])


def test_damaged_videos_fail_their_own_job_and_nothing_else(embedded, tiny_video, tmp_path):
    # With the index in front, so that what is left of a cut file can be opened.
    with av.open(tmp_path / "clip.mp4", "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", 12, {"g": "4"}, width=96, height=64)
        scene = sample_scene((96, 64), 24, 0)
        for time in range(24):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene.render(time)[0])))
        container.mux(stream.encode())
    whole, rng = (tmp_path / "clip.mp4").read_bytes(), random.Random(0)
    cut = embedded.wait(embedded.submit(whole[: len(whole) * 3 // 4]))
    assert (cut["status"], cut["artefacts"]) == ("failed", [])
    assert "at 1." in cut["error"]["message"]

    for _ in range(30):
        damaged = bytearray(whole[: rng.choice([len(whole), rng.randrange(len(whole))])])
        for _ in range(rng.choice([1, 5, 100])):
            damaged[rng.randrange(min(len(damaged), rng.choice([1500, 10**9])))] = rng.randrange(
                256
            )
        answer = embedded.post_video(bytes(damaged), params={"preset": "fast", "max_size": 96})
        assert answer.status_code in (202, 422), answer.text
        if answer.status_code == 202:
            job = embedded.wait(answer.json())
            assert job["attempt"] == 1
            assert not job["error"] or job["error"]["code"] != "internal_error"
    embedded.succeeded(embedded.submit(tiny_video))


def test_real_formats_give_their_size_and_frame_count(embedded, footage):
    lines = (footage / "formats" / "README.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:5]] for line in lines if "|" in line][2:]
    assert rows
    for name, frames, _, size in rows:
        params = {"preset": "fast", "max_size": 64, "outputs": ["labels"]}
        answer = embedded.post_video(footage / "formats" / name, params=params)
        if name.endswith(".mp3"):
            problem(answer, 422, "cover_art_only")
            continue
        job = embedded.succeeded(answer.raise_for_status().json())
        source = json.loads(embedded.artefact(job, "manifest.json"))["source"]
        found = embedded.labels(job)[0], f"{source['width']}x{source['height']}"
        assert found == (int(frames), size), name
