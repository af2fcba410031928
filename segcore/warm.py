"""Loading everything that a job needs, so that no job pays for it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from segcore.formats.supervoxels import SupervoxelFrame
from segcore.objects import warm as objects
from segcore.params import Params
from segcore.progress import Progress
from segcore.refine.crossfade import Crossfade
from segcore.results import warm as results
from segcore.run import segment_video
from segcore.stream import segment
from segcore.supervoxels.stitching import stitch
from segcore.video import warm as video
from segcore.video.writer import Encoder

_SMALL = {"tracking": {"pixels": 4000, "labels": 20}, "regions": 10}
_RARE = {"diffusion": {"propagation": "hard"}, "finishing": {"backward": True}}


def warm_up() -> None:
    """Import the engine, and compile its kernels or load them from disk."""
    video.warm_up()
    objects.warm_up()
    _warm_layers()
    blocks = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    picture = blocks.repeat(12, 0).repeat(12, 1)
    with TemporaryDirectory(prefix="segcore-") as folder:
        clip, out = Path(folder, "clip.mp4"), Path(folder, "out")
        with Encoder(clip, "h264", (96, 64), 25) as encoder:
            for frame in range(3):
                encoder.write(picture[:64, frame : frame + 96].copy(), frame / 25, 1 / 25)
        for settings in ({"preset": "paper"}, _RARE):
            result = segment_video(clip, out, Params.layered(_SMALL, settings), _look, threads=1)
        results.warm_up(result)
        _warm_borders(next(result.iter_supervoxels()))


def _warm_borders(frame: SupervoxelFrame) -> None:
    """What only a video of several chunks reaches."""
    stitch(frame, frame, int(frame.ids.max()) + 1, 0)
    Crossfade(frame.labels, frame.labels).apply(0, frame, frame.labels)


def _warm_layers() -> None:
    picture = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    picture = picture.repeat(2, 0).repeat(2, 1)
    frames = [np.vstack([picture, np.roll(picture, shift, 1)]) for shift in range(3)]
    for preset in ("balanced", "paper"):
        given = {"method": "layers", "preset": preset, "layers": 2, "outputs": ["fields"]}
        list(segment(frames, Params.model_validate(given)))


def _look(now: Progress) -> None:
    if now.preview:
        now.preview()
