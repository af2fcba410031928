"""segcore.Client against a real service, through a proxy that loses what it is told to."""

import io
import subprocess
import sys
import threading
import zipfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from PIL import Image
from pydantic import ValidationError

from segcore import Client, Params, Result, SegcoreError
from segcore.client import client as module
from segcore.results.exports.spec import LabelsExport
from tests.harness.processes import free_port

pytestmark = pytest.mark.slow


class Relay(BaseHTTPRequestHandler):
    """Passes requests on. The server's `spoil` may change or cut short each answer's body."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url, headers = self.server.target + self.path, dict(self.headers)
        answer = httpx.request(self.command, url, headers=headers, content=body, trust_env=False)
        self.server.seen.append((self.command, self.path, self.headers, answer.status_code))
        content = self.server.spoil(self.command, self.path, answer.content)
        self.send_response(answer.status_code)
        self.send_header("Content-Type", answer.headers.get("Content-Type", ""))
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(embedded):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.seen = embedded.url, []
        server.spoil = lambda method, path, content: content
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(proxy):
    with Client(f"http://127.0.0.1:{proxy.server_port}") as client:
        yield client


@pytest.fixture(scope="module")
def finished(embedded, tiny_video):
    return embedded.succeeded(embedded.submit(tiny_video))["id"]


def cut_once(wanted_method, ending):
    done = []

    def spoil(method, path, content):
        if done or method != wanted_method or not path.endswith(ending):
            return content
        done.append(path)
        return content[: len(content) // 2]

    return spoil


def test_importing_it_loads_neither_the_engine_nor_the_server():
    code = "import sys; from segcore import Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not {"numba", "cv2", "av", "scipy", "torch", "fastapi", "celery", "boto3"} & loaded


def test_a_lost_reply_makes_no_second_job(client, proxy, embedded, tiny_video):
    proxy.spoil = cut_once("POST", "/v1/jobs")
    job = client.submit(tiny_video, Params(preset="fast", regions=20), metadata={"n": "lost reply"})
    assert [status for method, *_, status in proxy.seen if method == "POST"] == [202, 202]
    listed = embedded.get("/v1/jobs").json()["items"]
    assert [each["id"] for each in listed if each["metadata"] == job.metadata] == [job.id]
    states = []
    assert client.wait(job, states.append).params["regions"] == 20
    assert states[-1].progress.fraction == 1


def test_a_broken_download_is_resumed_and_a_damaged_one_replaces_nothing(
    client, proxy, finished, tmp_path
):
    proxy.spoil = cut_once("GET", "/labels.mkv")
    paths = client.download(finished, tmp_path)
    assert [status for _, path, _, status in proxy.seen if "labels.mkv" in path] == [200, 206]
    assert len(Result.open(tmp_path)) == 8

    before = {path: path.read_bytes() for path in paths if path.parent == tmp_path}
    for name in ("regions.mp4", "supervoxels.zip"):
        proxy.spoil = lambda _, path, body, name=name: body[::-1] if name in path else body
        with pytest.raises(SegcoreError, match=f"{name} arrived damaged"):
            client.download(finished, tmp_path)
        assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_a_downloaded_result_has_its_objects_and_regroups_without_tracking(
    client, tiny_video, tmp_path
):
    box = {"boxes": [{"left": 20, "top": 12, "width": 40, "height": 36}], "tracker": "graph"}
    job = client.wait(client.submit(tiny_video, {"regions": 20}, objects={"star": box}))
    paths = client.download(job, tmp_path / "out")
    assert set(paths) == {path for path in (tmp_path / "out").rglob("*") if path.is_file()}
    result, phases = Result.open(tmp_path / "out", source=tiny_video), set()
    assert result.objects.mask("star", 0).any()
    result.regroup(tmp_path / "fewer", 10, progress=lambda now: phases.add(now.phase))
    assert phases == {"finish"}


def test_a_large_file_goes_in_parts_and_leaves_with_its_job(
    client, proxy, embedded, tiny_video, monkeypatch
):
    monkeypatch.setattr(module, "ONE_REQUEST_BYTES", 100)
    sent, size = [], tiny_video.stat().st_size
    job = client.wait(client.submit(tiny_video, progress=lambda *now: sent.append(now)))
    assert sent[-1] == (size, size) and "PUT" in [method for method, *_ in proxy.seen]
    assert embedded.get(f"/v1/jobs/{job.id}/source").content == tiny_video.read_bytes()
    client.delete(job)
    client.delete(job)
    assert embedded.get(f"/v1/videos/{job.video_id}").status_code == 404


def test_only_the_frames_of_a_folder_are_sent(client, embedded, tmp_path):
    frames = [f"shot.{number}.png" for number in (1001, 1002, 1003)]
    for name in frames:
        Image.new("RGB", (32, 24), "teal").save(tmp_path / name)
    (tmp_path / ".git").mkdir()
    for name in (".env", "notes.txt", ".git/config"):
        (tmp_path / name).write_text("private")
    job = client.submit(tmp_path)
    sent = embedded.get(f"/v1/jobs/{client.wait(job).id}/source").content
    assert zipfile.ZipFile(io.BytesIO(sent)).namelist() == frames


def test_an_export_is_given_as_a_model(client, finished, tmp_path):
    export = client.wait(client.export(finished, LabelsExport(last_frame=2)))
    [path] = client.download(export, tmp_path / "new")
    assert len(zipfile.ZipFile(path).namelist()) == 3


def test_a_label_map_is_tracked_as_several_objects(client, finished):
    labels = Image.new("L", (96, 64))
    labels.paste(1, (10, 20, 30, 40))
    labels.paste(2, (60, 20, 80, 40))
    labels.save(file := io.BytesIO(), "png")
    first = client.track(finished, "pet", {"masks": [{"png": b64encode(file.getvalue()).decode()}]})
    assert (first.name, first.state, first.split_into) == ("pet-1", "tracked", ["pet-1", "pet-2"])


def test_going_back_to_tracked_prompts_is_no_failure(client, embedded, finished):
    prompts = {"boxes": [{"left": 20, "top": 12, "width": 40, "height": 36}]}
    tracked = client.track(finished, "undone", prompts)
    other = prompts | {"clicks": [{"x": 30, "y": 20}]}
    embedded.put(f"/v1/jobs/{finished}/objects/undone", json=other)
    again = client.track(finished, "undone", prompts)  # This cancels the other's tracking.
    assert (again.state, again.prompts) == ("tracked", tracked.prompts)


def test_errors_carry_their_code_and_a_name_stays_one_part_of_the_path(client, proxy, finished):
    with pytest.raises(SegcoreError) as refused:
        client.job("missing")
    assert refused.value.code == "job_not_found"
    for name in ("..", "../.."):
        with pytest.raises(SegcoreError):
            client.object(finished, name)
    sent = len(proxy.seen)
    with pytest.raises(ValidationError, match="priority"):
        client.submit("not read.mp4", priority=1000)
    assert len(proxy.seen) == sent
    with pytest.raises(SegcoreError, match="Cannot reach"):
        Client(f"http://127.0.0.1:{free_port()}").job(finished)
