"""Loading everything that a job needs, so that no job pays for it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from segcore.layers import warm as layers
from segcore.params import Params
from segcore.results import warm as results
from segcore.run import segment_video
from segcore.video import warm as video
from segcore.video.writer import Encoder


def warm_up() -> None:
    """Import the engine, and compile its kernels or load them from disk."""
    video.warm_up()
    layers.warm_up()
    picture = (
        np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8).repeat(12, 0).repeat(12, 1)
    )
    small = {"tracking": {"pixels": 4000, "labels": 20}, "regions": 10}
    with TemporaryDirectory(prefix="segcore-") as folder:
        clip = Path(folder, "clip.mp4")
        with Encoder(clip, "h264", (96, 64), 25) as encoder:
            for frame in range(4):
                encoder.write(picture[:64, frame : frame + 96].copy(), frame / 25, 1 / 25)
        for preset in ("balanced", "quality", "paper"):
            params = Params.layered(small, {"preset": preset})
            result = segment_video(
                clip,
                Path(folder, "out"),
                params,
                lambda now: now.preview and now.preview() is None,
                threads=1,
            )
        results.warm_up(result)
