"""Segmenting a video file into a result folder."""

from pathlib import Path

from segcore.params import Params
from segcore.pipeline.publish import segment_into
from segcore.pipeline.segmentation import Segmentation
from segcore.progress import ProgressCallback
from segcore.results.result import Result
from segcore.video.metadata import Limits


def segment_video(
    video: str | Path,
    out: str | Path,
    params: Params | None = None,
    progress: ProgressCallback | None = None,
    *,
    limits: Limits | None = None,
    threads: int | None = None,
    source_name: str | None = None,
) -> Result:
    """Segment a video, a still image, or a folder or zip of images, and write the result to `out`.

    `progress` runs on the calling thread, and an exception from it cancels the run.

    `threads` is the number of cores to use: by default all that the process may use, while 1 keeps
    the run on the calling thread. It never changes the labels. `source_name` stands in the
    manifest in place of the video's path.
    """
    video, out, params = Path(video).absolute(), Path(out), params or Params()
    workflow = Segmentation(params=params, source_name=source_name, limits=limits)
    return Result.in_folder(out, segment_into(out, video, workflow, progress, threads), video)
