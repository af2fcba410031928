"""ST maps: texture coordinates that stick to each region."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.threads import ahead, mapped
from segcore.results.exports.containers import Archive
from segcore.results.exports.following import read_state, shrunk, steps_back, write_state
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import CoordinatesExport
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_png
from segcore.results.styles.coordinates import Coordinates
from segcore.results.styles.maps import at_full_size
from segcore.results.styles.small_frame import SmallFrame, following_size


class CoordinatesWriter(Writer[CoordinatesExport]):
    """A 16-bit PNG for each frame.

    Each frame's map follows from the one before, so idle cores take stages rather than chunks:
    reading, comparing frames, following and encoding each get a thread.
    """

    container = Archive("{frame}.png")
    cost = 0.05
    in_order = True

    def contents(self, job: ExportJob) -> Generator[bytes]:
        with closing(self._follow(job)) as maps:
            yield from mapped(lambda each: _st_map(at_full_size(*each)), maps, job.has_spare_core)

    def _follow(self, job: ExportJob) -> Generator[tuple[Floats, Ints, Ints]]:
        """Each frame's map and labels at the size at which it is followed, and its labels."""
        span = range(job.span.start - bool(job.earlier), job.span.stop)
        size = following_size(job.size, 342 * 192)
        starts = {shot.first_frame for shot in self.result.manifest.shots}
        labels: deque[Ints] = deque()

        def read() -> Iterator[SmallFrame]:
            for frame in job.read(span, source=True):
                if frame.index in job.span:
                    labels.append(frame.labels)
                yield shrunk(frame, size)

        with closing(ahead(read(), job.has_spare_core)) as frames:
            first, stored = next(frames), read_state(job)
            state = Coordinates(**stored) if stored else Coordinates.fresh(span.start, first)
            if not stored:
                yield state.planes(), first.labels, labels.popleft()
            with closing(steps_back(job, chain([first], frames))) as steps:
                for frame, back in zip(span[1:], steps, strict=True):
                    if frame in starts:
                        state = Coordinates.fresh(frame, back.now)
                    else:
                        state = state.advanced(frame, back, self.spec.max_stretch)
                    yield state.planes(), back.now.labels, labels.popleft()
        write_state(job, vars(state))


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
