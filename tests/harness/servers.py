"""Redis and SeaweedFS on loopback, started with the commands of docker-compose.yml."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import boto3
import httpx
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.harness.processes import Process, free_port, wait_for

ROOT = Path(__file__).resolve().parents[2]


def tool(name):
    path = ROOT / ".tools" / "bin" / name
    assert path.exists(), f"{name} is not installed: run `make tools`"
    return path


@cache
def compose():
    """The Compose file's services as docker-compose resolves them, with fresh secrets."""
    with TemporaryDirectory() as folder:
        shutil.copy(ROOT / "docker-compose.yml", folder)
        run = {"cwd": folder, "env": {"HOME": folder}, "check": True, "stdout": subprocess.PIPE}
        subprocess.run([sys.executable, ROOT / "scripts" / "write_secrets.py", ".env"], **run)
        config = subprocess.run([tool("docker-compose"), "config", "--format=json"], **run)
    return json.loads(config.stdout)["services"]


class RedisServer(Process):
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        folder.mkdir(parents=True, exist_ok=True)
        url = compose()["api"]["environment"]["SEGCORE_REDIS_URL"]
        self.url = url.replace("redis:6379", f"127.0.0.1:{port}")
        self.client = redis.Redis.from_url(self.url, retry=None)
        name, *arguments = compose()["redis"]["command"]
        local = ["--bind", "127.0.0.1", "--port", port, "--dir", folder]
        super().__init__([tool(name), *arguments, *local], {}, folder / "redis.log")

    def start(self):
        super().start()
        wait_for(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class S3Server(Process):
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        service = compose()["s3"]
        parts = ("s3", "master", "volume", "filer")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        local = [f"-{name}={port}" for name, port in ports.items()]
        # Each bucket takes several volumes, which would otherwise be limited by the disk's size.
        local += [f"-dir={folder}", "-s3.ip.bind=127.0.0.1", "-volume.max=1000"]
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        self.credentials = service["environment"] | {"AWS_DEFAULT_REGION": "us-east-1"}
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id=self.credentials["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.credentials["AWS_SECRET_ACCESS_KEY"],
            config=Config(
                retries={"total_max_attempts": 1}, request_checksum_calculation="when_required"
            ),
        )
        command = [tool("weed"), *service["command"], *local]
        super().__init__(command, service["environment"], folder / "weed.log", cwd=folder)

    def start(self):
        super().start()
        wait_for(self._stores, pause=0.2)

    def settings(self):
        """For a bucket that does not exist yet."""
        bucket = {"SEGCORE_S3_BUCKET": f"test-{uuid4().hex}", "SEGCORE_S3_ENDPOINT_URL": self.url}
        return self.credentials | bucket

    def _stores(self):
        with suppress(BotoCoreError, ClientError, httpx.HTTPError):
            httpx.get(f"{self.url}/healthz").raise_for_status()  # The Compose health check.
            with suppress(ClientError):
                self.client.create_bucket(Bucket="probe")
            return self.client.put_object(Bucket="probe", Key="probe", Body=bytes(100_000))
