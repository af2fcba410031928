"""The examples of docs/integration.md, run as they are written."""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import av
import httpx
import numpy as np
import pytest
from PIL import Image

from segcore.results.result import Result
from tests.web.support import KEY

pytestmark = pytest.mark.slow

GUIDE = Path(__file__).parents[2] / "docs" / "integration.md"


def examples(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", GUIDE.read_text(), re.M | re.S))


@pytest.fixture(autouse=True)
def prepared(guarded, tiny_video, tmp_path, monkeypatch):
    """What the guide asks its reader to set up."""
    shutil.copy(tiny_video, tmp_path / "clip.mp4")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEGCORE_URL", guarded.url)
    monkeypatch.setenv("SEGCORE_API_KEY", KEY)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_curl_examples(guarded):
    def run():
        command = ["bash", "-euo", "pipefail", "-c", examples("sh") + "\necho $job"]
        return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout

    output = run()
    job = {"id": output.split()[-1]}
    assert output.count("event: end") == 2
    assert Path("regions.mp4").read_bytes() == guarded.artefact(job, "regions.mp4")
    assert Image.open("cartoon.png").size == (96, 64)
    with av.open("cutout.webm") as cutout:
        tags = {name.lower(): value for name, value in cutout.streams.video[0].metadata.items()}
        assert tags["alpha_mode"] == "1"
        assert len(list(cutout.decode(video=0))) == 8
    assert run().split()[-1] == job["id"], "the idempotency key must give the same job"


def test_the_python_examples(guarded):
    names = {}
    exec(examples("python"), names)
    assert (names["first"] == Result.open("out").labels(0)).all()
    mask = np.array(Image.open(io.BytesIO(names["mask_png"])))
    assert mask[12:48, 20:60].any() and not mask[:6].any()
    assert Image.open(io.BytesIO(names["still_png"])).size == (96, 64)
    for name in ("cutout.webm", "cartoon.mp4", "source.mp4"):
        with av.open(f"out/{name}") as video:
            assert len(list(video.decode(video=0))) == 8
    assert (names["finer"].from_job, names["finer"].params["regions"]) == (names["job"].id, 80)
    keyless = httpx.get(guarded.url + names["video_src"], follow_redirects=True)
    assert keyless.content == Path("out/regions.mp4").read_bytes()
