"""Start the service, post a video to it, and download the result. VIDEO names the video."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from rich.console import Console

from segcore.evaluation.sample import write_sample

SEGCORE = [sys.executable, "-m", "app"]
OUT = Path("out/demo").resolve()


def main() -> int:
    console = Console(stderr=True)
    video = Path(os.environ.get("VIDEO") or OUT / "sample.mp4").expanduser()
    if os.environ.get("VIDEO") and not video.exists():
        sys.exit(f"error: there is no file {video}")
    OUT.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    # The demo has a service of its own, whatever this shell's settings point at.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SEGCORE_")}

    with TemporaryDirectory(dir=OUT) as data, (OUT / "service.log").open("w") as log:
        serve = [*SEGCORE, "serve", f"--port={port}", f"--data-dir={data}"]
        service = subprocess.Popen(serve, env=env, stdout=log, stderr=log)
        try:
            console.print("Starting the service. The first time, it compiles its kernels.")
            with console.status("Waiting for a worker"):
                if not video.exists():
                    write_sample(video)
                wait_for_worker(service, url)
            console.print(f"Posting {video} to {url}/v1/jobs", markup=False, soft_wrap=True)
            submit = [*SEGCORE, "submit", "-o", OUT / "result", "--url", url, "--", video]
            if failed := subprocess.run(submit, env=env).returncode:
                return failed
        finally:
            service.terminate()
            service.wait()
    print("Play regions.mp4 to see the regions. `make serve` starts the service and its web page.")
    return 0


def wait_for_worker(service: subprocess.Popen[bytes], url: str) -> None:
    while service.poll() is None:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/readyz", trust_env=False).json().get("workers"):
                return
        time.sleep(0.5)
    sys.exit(f"error: the service stopped; see {OUT / 'service.log'}")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        sys.exit(main())
    sys.exit(130)
