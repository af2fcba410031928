"""ST maps: texture coordinates that stick to each region."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats
from segcore._util.kernels import kernel
from segcore.pipeline.steps import Step
from segcore.results.exports.containers import Archive
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import CoordinatesExport
from segcore.results.exports.stored_maps import (
    StoredMaps,
    read_state,
    small_frames,
    steps_back,
    write_maps,
    write_state,
)
from segcore.results.exports.writer import Writer, step_over
from segcore.results.images import encode_png
from segcore.results.styles.coordinates import Coordinates
from segcore.results.styles.small_frame import following_size

_FOLLOW = "follow"


class CoordinatesWriter(Writer[CoordinatesExport]):
    """A 16-bit PNG for each frame. The frames are followed in order, and written in any."""

    container = Archive("{frame}.png")
    cost = 0.05

    def preparation(self, chunks: Sequence[range]) -> Sequence[Step]:
        """Each step is numbered by its first frame, by which the chunk finds it."""
        steps: list[Step] = []
        for chunk in chunks:
            needs = [step.name for step in steps[-1:]]
            steps.append(step_over(_FOLLOW, chunk.start, chunk, needs, 1 / len(chunks)))
        return steps

    def needs(self, chunk: int, preparation: Sequence[Step]) -> tuple[str, ...]:
        return (preparation[chunk].name,)

    def prepare(self, step: Step, job: ExportJob) -> Sequence[Step]:
        write_maps(job.workspace, self._follow(step, job))
        return ()

    def _follow(self, step: Step, job: ExportJob) -> Generator[tuple[int, Floats]]:
        span = range(job.span.start - len(step.needs), job.span.stop)
        frames = small_frames(job, span, following_size(job.size, 342 * 192))
        first = next(frames)
        if step.needs:
            state = Coordinates(**read_state(job.workspace, step.needs[0]))
        else:
            state = Coordinates.fresh(span.start, first)
            yield span.start, state.planes()
        starts = {shot.first_frame for shot in self.result.manifest.shots}
        with closing(steps_back(job, chain([first], frames))) as steps:
            for frame, back in zip(span[1:], steps, strict=True):
                if frame in starts:
                    state = Coordinates.fresh(frame, back.now)
                else:
                    state = state.advanced(frame, back, self.spec.max_stretch)
                yield frame, state.planes()
        write_state(job.workspace, state.arrays())

    def contents(self, job: ExportJob) -> Iterator[bytes]:
        with closing(StoredMaps(job.workspace, f"{_FOLLOW}-{job.span.start}")) as maps:
            for frame in job.read(job.span, source=False):
                yield _st_map(maps.read(frame.index, frame.labels))


def _st_map(planes: Floats) -> bytes:
    """s runs from the left edge to the right and t from the bottom to the top, and both repeat."""
    channels = np.empty(planes.shape, np.uint16)
    _to_channels(planes, channels)
    return encode_png(channels)


@kernel
def _to_channels(planes: Floats, channels: NDArray[np.uint16]) -> None:
    height, width = planes.shape[:2]
    for y in range(height):
        row, out = planes[y].ravel(), channels[y].reshape(-1)
        for x in range(width):
            # Eighths of a pixel are finer than the map's error, and far quicker to compress.
            dx, dy = np.floor(8 * row[3 * x] + 0.5) / 8, np.floor(8 * row[3 * x + 1] + 0.5) / 8
            s, t = (x + dx + 0.5) / width, 1 - (y + dy + 0.5) / height
            out[3 * x] = np.int32((s - np.floor(s)) * 65535 + 0.5)
            out[3 * x + 1] = np.int32((t - np.floor(t)) * 65535 + 0.5)
            out[3 * x + 2] = np.int32(row[3 * x + 2] + 0.5)
