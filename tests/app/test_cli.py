"""The `segcore` command, run as a user runs it."""

import json
import os
import subprocess
import sys

import pytest

from tests.harness.processes import free_port, wait_for
from tests.harness.servers import compose
from tests.harness.service import SEGCORE, Client, Deployment, labels_digest


def segcore(*arguments, cwd=None, **env):
    command = [SEGCORE, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    code = "import sys, app.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "av", "fastapi", "celery", "httpx"} & set(loaded)
    listed = segcore("--help").stdout
    assert all(name in listed for name in ("segment", "export", "evaluate", "serve", "submit"))


def test_segment_and_submit_give_the_same_labels(api, tiny_video, tmp_path):
    (tmp_path / "p.json").write_text('{"regions": 50, "preset": "fast"}', encoding="utf-8-sig")
    options = tiny_video, "--params", tmp_path / "p.json", "--regions", 25
    local = segcore("segment", *options, "-o", tmp_path / "local")
    remote = segcore("submit", *options, "-o", tmp_path / "remote", "--url", api.url)
    assert (local.returncode, remote.returncode) == (0, 0), local.stderr + remote.stderr
    assert "track" in local.stderr and "download" in remote.stderr
    assert labels_digest(tmp_path / "local/labels.mkv") == labels_digest(
        tmp_path / "remote/labels.mkv"
    )
    params = json.loads((tmp_path / "remote/manifest.json").read_text())["params"]
    assert (params["regions"], params["preset"]) == (25, "fast")


@pytest.mark.parametrize(
    ("arguments", "env", "named"),
    [
        ("segment clip.mp4 -o out --regions 2", {}, "regions: must be greater"),
        ("segment clip.mp4 -o out --params none.json", {}, "none.json"),
        ("segment clip.mp4 -o out --params clip.mp4", {}, "clip.mp4 is not valid JSON"),
        ("segment clip.mp4 -o out", {}, "not a video"),
        ("submit clip.mp4 -o out --url {url}", {}, "not a video"),
        ("submit clip.mp4 -o out --url http://127.0.0.1:{unused}", {}, "Cannot reach"),
        ("serve --host 0.0.0.0", {}, "SEGCORE_API_KEYS"),
        ("serve --port {port}", {}, "Cannot listen"),
        ("serve", {"SEGCORE_API_KEYS": "hush"}, "SEGCORE_API_KEYS"),
    ],
)
def test_bad_input_gets_one_line(embedded, tmp_path, arguments, env, named):
    (tmp_path / "clip.mp4").write_text("Not what its name says.\n" * 20)
    arguments = arguments.format(url=embedded.url, port=embedded.base_url.port, unused=free_port())
    done = segcore(*arguments.split(), cwd=tmp_path, **env)
    assert done.returncode == 1 and named in done.stderr.splitlines()[-1], done.stderr
    assert "Traceback" not in done.stderr and "hush" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


def test_the_compose_services_work_as_plain_processes(tmp_path, s3_server, tiny_video):
    """Redis and S3 already run the Compose file's commands. Only addresses are changed."""
    services, port = compose(), free_port()
    assert {service for service in services if "ports" in services[service]} == {"api", "s3"}
    with Deployment(tmp_path, s3_server) as deployment:
        deployment.env = services["api"]["environment"] | {
            "SEGCORE_REDIS_URL": deployment.redis.url,
            "SEGCORE_S3_ENDPOINT_URL": s3_server.url,
            "SEGCORE_S3_PUBLIC_ENDPOINT_URL": s3_server.url.replace("127.0.0.1", "localhost"),
        }
        assert services["worker"]["environment"] == services["api"]["environment"]
        deployment.run(*services["api"]["command"], "--host=127.0.0.1", f"--port={port}")
        for _ in range(2):
            deployment.run(*services["worker"]["command"], settings={"threads": 1, "sam2": "off"})
        api = Client(f"http://127.0.0.1:{port}", deployment.env["SEGCORE_API_KEYS"].split(":")[1])
        wait_for(lambda: api.workers() == 2, pause=0.5)

        job = api.succeeded(api.submit(tiny_video))
        link = api.post(f"/v1/jobs/{job['id']}/links").json()["artefacts"]["labels.mkv"]
        answer = Client(api.url).get(link)
        assert (answer.url.host, answer.content) == ("localhost", api.artefact(job, "labels.mkv"))
        settings = deployment.redis.client.config_get("append*", "maxmemory-policy")
        assert (settings["appendfsync"], settings["maxmemory-policy"]) == ("always", "noeviction")
