"""The image's entry point and the Compose file, as far as they run without a Docker engine."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys

import pytest

from tests.harness import servers
from tests.harness.processes import Process, wait_for
from tests.harness.servers import ROOT, S3Server, compose, tool

KERNEL = """
import numba
@numba.njit(cache=True)
def double(x):
    return 2 * x
double(2)
print(sum(double.stats.cache_hits.values()))
"""
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def resolved(folder, **settings):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    run = {"cwd": folder, "env": {"HOME": folder}, "check": True, "stdout": subprocess.PIPE}
    subprocess.run([sys.executable, ROOT / "scripts" / "write_secrets.py", ".env"], **run)
    with (folder / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in settings.items())
    config = subprocess.run([tool("docker-compose"), "config", "--format=json"], **run)
    return json.loads(config.stdout)["services"]


@pytest.mark.parametrize("endpoint", ["", "https://s3.example"])
def test_the_env_file_sets_every_setting(tmp_path, endpoint):
    settings = {
        "SEGCORE_REDIS_URL": "rediss://redis.example/2",
        "SEGCORE_S3_BUCKET": "mine",
        "SEGCORE_S3_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "eu-south-2",
    }
    services = resolved(tmp_path, WORKER_TARGET="sam2", **settings)
    for name in ("api", "worker"):
        environment = services[name]["environment"]
        assert settings.items() <= environment.items()
        assert environment["SEGCORE_S3_PUBLIC_ENDPOINT_URL"] == endpoint
    assert f" AS {services['worker']['build']['target']}\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.slow
def test_the_entry_point_finds_the_kernels_and_writes_only_to_the_data_folder(tmp_path):
    image, data = tmp_path / "image", tmp_path / "data"
    image.mkdir()
    (image / "job.py").write_text(KERNEL)

    def cache_hits(*command, **env):
        command = [*command, sys.executable, image / "job.py"]
        return int(subprocess.check_output(command, env={"PATH": os.environ["PATH"]} | env))

    def files():
        return {path: path.stat().st_mtime_ns for path in image.rglob("*")}

    assert cache_hits(NUMBA_CACHE_DIR=image / "kernels") == 0
    (image / "kernels" / "build").write_text("1\n")
    before = files()
    entry = "sh", ROOT / "scripts" / "entrypoint.sh", image / "kernels"
    assert [cache_hits(*entry, SEGCORE_DATA_DIR=data) for _ in range(2)] == [1, 1]
    assert files() == before
    assert [path.stat().st_mode & 0o777 for path in data.iterdir()] == [0o700]


@pytest.mark.slow
def test_seaweedfs_is_synced_and_its_grpc_port_needs_a_certificate(tmp_path, monkeypatch):
    def local(text):
        return text.replace("/keys", str(tmp_path)).replace("/data", str(tmp_path / "s3"))

    # A `sync` that notes its files, and then does its work.
    (tmp_path / "sync").write_text(f'#!/bin/sh\necho "$@" >>$0.log\n{shutil.which("sync")} "$@"\n')
    (tmp_path / "sync").chmod(0o755)
    path = os.pathsep.join(map(str, (tmp_path, os.environ["PATH"], tool("openssl").parent)))
    services = compose()
    keeper = Process(map(local, services["s3-keeper"]["command"]), {"PATH": path}, tmp_path / "log")
    try:
        wait_for((tmp_path / "cert.pem").exists)
        environment = {k: local(v) for k, v in services["s3"]["environment"].items()}
        changed = services | {"s3": services["s3"] | {"environment": environment}}
        monkeypatch.setattr(servers, "compose", lambda: changed)
        server = S3Server(tmp_path / "s3")
        try:
            [port] = (p.partition("=")[2] for p in server.command if p.startswith("-s3.port.grpc"))
            assert not speaks_http2(int(port), tls=False)
            assert not speaks_http2(int(port), tls=True)
            assert speaks_http2(int(port), tls=True, keys=tmp_path)
            wait_for(lambda: ".dat " in (tmp_path / "sync.log").read_text(), seconds=30)
        finally:
            server.kill()
    finally:
        keeper.kill()


def speaks_http2(port, tls, keys=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    if keys:
        context.load_cert_chain(keys / "cert.pem", keys / "key.pem")
    try:
        plain = socket.create_connection(("127.0.0.1", port), timeout=10)
        with context.wrap_socket(plain) if tls else plain as connection:
            connection.sendall(HTTP2_PREFACE)
            return connection.recv(9)[3:4] == b"\x04"
    except OSError:
        return False
