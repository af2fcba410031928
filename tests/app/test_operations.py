"""Readiness, and uploads when the disk is short of room."""

import shutil
import socket
import threading

import pytest
from fastapi.testclient import TestClient

from app.api.application import create_app
from app.settings import Settings
from tests.harness.service import Deployment, problem
from worker.stores.object_store import refused


@pytest.fixture
def app(tmp_path):
    return create_app(Settings(data_dir=tmp_path), threading.Event())


def test_a_full_disk_is_not_ready_and_takes_no_upload(app, monkeypatch):
    api, usage = TestClient(app, "http://localhost"), shutil.disk_usage("/")
    assert api.get("/readyz").status_code == 200
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))
    problem(api.get("/readyz"), 503, "disk_full")
    problem(api.post("/v1/videos", files={"video": b"x"}), 507, "disk_full")
    assert api.get("/v1/videos").status_code == 200


def test_a_store_that_refuses_is_not_ready(app, monkeypatch):
    def ping():
        raise refused("HeadBucket answered 403")

    monkeypatch.setattr(app.state.backend.objects, "ping", ping)
    problem(TestClient(app, "http://localhost").get("/readyz"), 503, "storage_refused")


@pytest.mark.slow
def test_an_upload_that_cannot_fit_is_refused_before_it_is_sent(tmp_path):
    size = shutil.disk_usage(tmp_path).total
    head = f"POST /v1/videos HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n"
    head += "Content-Type: multipart/form-data; boundary=b\r\n\r\n"
    with Deployment(tmp_path, max_upload_bytes=size) as deployment:
        address = "127.0.0.1", deployment.serve().base_url.port
        with socket.create_connection(address, timeout=60) as connection:
            connection.sendall(head.encode())
            assert connection.recv(4096).split()[1] == b"507"
