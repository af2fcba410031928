"""Build the wheel, install it in a clean environment outside the checkout, and use it there.

    python scripts/check_wheel.py [PYTHON [REQUIREMENT]]

REQUIREMENT, such as git+file:///path/to/clone, is installed with pip in place of the wheel.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

ROOT = Path(__file__).resolve().parent.parent
UV = [sys.executable, "-m", "uv", "--system-certs", "--quiet"]


def main(python: str = sys.executable, requirement: str | None = None) -> None:
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SEGCORE_", "PYTHONPATH"))}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        python_there, segcore = folder / "env/bin/python", folder / "env/bin/segcore"

        def run(*command: object) -> None:
            subprocess.run([str(part) for part in command], cwd=folder, env=env, check=True)

        run(python, "-m", "venv", "env")
        if requirement:
            run(python_there, "-m", "pip", "install", "--quiet", requirement)
        else:
            run(*UV, "build", "--wheel", "--out-dir=dist", ROOT)
            install = *UV, "pip", "install", "--compile-bytecode", f"--python={python_there}"
            run(*install, "--require-hashes", "-r", ROOT / "requirements/runtime.txt")
            run(*install, *folder.glob("dist/*.whl"))

        sample = (
            "from segcore.evaluation.sample import write_sample;"
            "write_sample('a.mp4', size=(160, 90), frames=9)"
        )
        run(python_there, "-c", sample)
        run(segcore, "segment", "a.mp4", "-o", "local")
        serve = [segcore, "serve", "--port=0"]
        with subprocess.Popen(serve, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as api:
            try:
                log = ""
                while not (address := re.search(r"http://[\d.:]+", log)):
                    log += api.stderr.readline()
                    assert api.poll() is None, log
                run(segcore, "submit", "a.mp4", "-o", "remote", "--url", address[0])
                for file in (ROOT / "app/web").rglob("*.*"):
                    path = file.relative_to(ROOT / "app/web").as_posix().replace("index.html", "")
                    assert httpx.get(f"{address[0]}/{path}").content == file.read_bytes(), file
            finally:
                api.terminate()
        local, remote = (folder / name / "labels.mkv" for name in ("local", "remote"))
        assert local.read_bytes() == remote.read_bytes()
    print("The installed package segments, serves a job and serves its web page.")


if __name__ == "__main__":
    main(*sys.argv[1:])
