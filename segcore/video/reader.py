"""The one way that video comes in: the frames that a player shows, with their times."""

import math
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from segcore._util.arrays import Bytes, Mask
from segcore.errors import VideoError
from segcore.video.decode import images
from segcore.video.decode.chain import Chain
from segcore.video.decode.container import Data, Location
from segcore.video.decode.frame_cache import KEPT, FrameCache, Timed
from segcore.video.decode.header import IMAGE_STREAMS
from segcore.video.decode.picture import Picture, Scalers, Size
from segcore.video.decode.stream import StreamReader
from segcore.video.decode.structure import ogg_links
from segcore.video.decode.timeline import DEFAULT_RATE, SLACK, Selection, Tick, Timeline, damaged
from segcore.video.index import FrameIndex
from segcore.video.metadata import Limits, VideoInfo
from segcore.video.timing import exact_rate

_REACH = 16  # Frames to decode onward rather than seek.
_OVERLAP = 32  # Frames by which one reading may reach back into the last without a seek.
_UNTIMED = {"folder", "zip", "image", "tiff", *IMAGE_STREAMS}


@dataclass(frozen=True, eq=False)
class Frame:
    """A decoded picture that is converted only when asked. Any thread may use it."""

    index: int
    """Among the selected frames, from 0."""
    source_index: int
    time: Fraction
    """Seconds from the first selected frame."""
    duration: Fraction
    source_time: Fraction
    """Seconds from the source's first frame."""
    size: Size
    picture: Picture = field(repr=False)
    _scalers: Scalers = field(repr=False)

    @property
    def patched(self) -> bool:
        """Whether it is damaged in the file, and filled in as a player would."""
        return self.picture.patched

    def rgb(self, size: Size | None = None, matted: bool = True) -> Bytes:
        """(H, W, 3) upright sRGB, at the reader's size or area-averaged to (width, height).

        If `matted`, it is black where alpha is below a half.
        """
        return self.picture.rgb(size or self.size, self._scalers, matted)

    def alpha(self, size: Size | None = None) -> Bytes | None:
        """(H, W), from 0 for transparent to 255; None if the source has no alpha."""
        return self.picture.alpha(size or self.size, self._scalers)

    def opaque(self) -> Mask | None:
        """(H, W) at the reader's size, false where transparent; None without alpha."""
        alpha = self.alpha()
        return None if alpha is None else alpha >= 128


class VideoReader:
    """Reads a video file, a still image, or a folder or zip of images. Raises VideoError.

    The source is a path, a seekable binary file, or a call that opens one. `start` and `end` are
    seconds from the first frame, and `fps` is the rate of an image sequence. An `index` from an
    earlier `plan` stands for those, `max_fps` and `limits`, and saves reading the packets again.
    `threads` may share the decoding of a frame, which never changes its pixels. `tick` is called
    often during long work that gives no frame, and may cancel it by raising.
    """

    def __init__(
        self,
        path: str | Location | BinaryIO,
        *,
        start: float | None = None,
        end: float | None = None,
        max_size: int | None = None,
        max_fps: float | None = None,
        fps: float | None = None,
        limits: Limits | None = None,
        threads: int = 1,
        index: FrameIndex | None = None,
        tick: Tick | None = None,
    ) -> None:
        self._limits = limits or (index.limits if index else Limits())
        self._selection = Selection(start or 0.0, math.inf if end is None else end, max_fps)
        self._index, self._fps, self._tick = index, fps, tick or (lambda: None)
        self._scalers = Scalers()
        self._lock = threading.RLock()
        self._single_frames, self._idle = FrameCache(), [FrameCache()]
        fps, planned = (index.info.frame_rate, index.timeline) if index else (fps, None)
        with ExitStack() as stack:
            self._source = stack.enter_context(
                open_source(path, self._limits, threads, fps, planned)
            )
            self.info = index.info if index else self._source.info
            self._limits.check_size(self.info.width, self.info.height)
            self._limits.check_length(self.info.duration, self.info.frames)
            self._resources = stack.pop_all()
        self.size = _fitted((self.info.width, self.info.height), max_size)
        """Width and height of the frames, after `max_size`."""
        rate = min(self.info.frame_rate, max_fps or math.inf)
        self.frame_rate = index.timing().rate if index else _exact(rate, 10_000)
        """Nominal frames a second, after `max_fps`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for cache in (self._single_frames, *self._idle):
            cache.close()
        self._resources.close()

    def plan(self, tick: Tick | None = None) -> FrameIndex:
        """Find the selected frames, from the packets' headers where those suffice.

        A file that is shorter than it says is refused here. `tick` stands in for the reader's.
        """
        with self._lock:
            if self._index is None:
                timeline = self._source.timeline(self._selection.end, tick or self._tick)
                self._index = self._select(timeline)
            return self._index

    def measured_info(self) -> VideoInfo:
        """`info`, with the length counted where the file states none and that is quick."""
        if (self.info.frames and self.info.duration) or not self._source.small:
            return self.info
        frames, duration = self._source.count()
        self._limits.check_length(round(duration, 6), frames)
        return self.info.model_copy(update={"frames": frames, "duration": round(duration, 6)})

    def frames(self, first: int = 0, stop: int | None = None) -> Generator[Frame]:
        """The selected frames from number `first` up to `stop`: the same as reading from 0 gives.

        A reading that starts where the last one ended, or a little before, does not seek again.
        """
        index = self.plan()
        timeline, stop = index.timeline, len(index) if stop is None else min(stop, len(index))
        with self._lock:
            cache = self._idle.pop() if self._idle else FrameCache()
        try:
            for number in range(first, stop):
                place = int(index.source_index[number])
                lead_in = timeline.lead_in(place)
                # Seeking pays only if it passes over frames. Images never need to be passed.
                reach = place - 1 - (0 if timeline.independent else max(lead_in, _REACH))
                costly = lead_in > 4 * _OVERLAP and stop - _OVERLAP <= number < stop < len(index)
                picture = cache.picture(
                    timeline.times[place],
                    timeline.times[max(0, reach)],
                    partial(self._onward, timeline, place),
                    _OVERLAP if costly else KEPT,
                )
                assert picture is not None, "a source gives a picture for each planned frame"
                time, end = map(_exact, index.times[number : number + 2])
                source_time = _exact(timeline.times[place])
                yield Frame(
                    number, place, time, end - time, source_time, self.size, picture, self._scalers
                )
        finally:
            self._idle.append(cache)

    def frame_at(self, source_index: int, source_time: float | Fraction) -> Frame:
        """One frame, by the numbers that an earlier reading gave it, using the file's own index.

        The selection plays no part, so the frame's `index` and `time` are those of the source.
        Asking for a recent frame again, or for one a little further on, is cheap.
        """
        time, period = float(source_time), 1 / self.info.frame_rate
        find, reach = self._single_frames.picture, time - _REACH * period
        with self._lock:
            picture = None if self._index else find(time, reach, partial(self._source.near, time))
            if picture is None:
                timeline = self.plan().timeline
                if source_index >= len(timeline) and time > self._selection.end - SLACK:
                    timeline = self._source.timeline(time + 1, self._tick)
                if 0 <= source_index < len(timeline):
                    seek = partial(self._onward, timeline, source_index)
                    picture = find(timeline.times[source_index], reach, seek)
        if picture is None:
            raise VideoError("empty_range", f"The video has no frame {source_index}.")
        exact = _exact(time)
        size, scalers = self.size, self._scalers
        return Frame(
            source_index, source_index, exact, _exact(period), exact, size, picture, scalers
        )

    def _onward(self, timeline: Timeline, first: int) -> Timed:
        with closing(self._source.pictures(timeline, first, self._tick)) as pictures:
            yield from zip(map(float, timeline.times[first:-1]), pictures, strict=False)

    def _select(self, timeline: Timeline) -> FrameIndex:
        reached = float(timeline.times[-1])
        self._limits.check_length(round(reached, 6), len(timeline))
        if timeline.cut_short and reached + SLACK < self._selection.end:
            raise damaged(reached, timeline.cut_short)
        chosen, end = self._selection.apply(timeline.times)
        if not len(chosen):
            lasts = f", which lasts {self.info.duration:.2f} s" if self.info.duration else ""
            raise VideoError(
                "empty_range", f"No frame lies between start and end in the video{lasts}."
            )
        warnings = list(timeline.warnings)
        if self._fps and self.info.container not in _UNTIMED:
            warnings.append("`fps` was ignored: it is for image sequences. See `max_fps`.")
        return FrameIndex(self.info, self._limits, timeline, chosen, end, warnings)


@contextmanager
def open_source(
    source: str | Location | BinaryIO,
    limits: Limits,
    threads: int = 1,
    fps: float | None = None,
    planned: Timeline | None = None,
) -> Iterator[StreamReader | Chain | images.Images]:
    """What a path or file holds, going by its content. `planned` is its timeline, if known."""
    rate = exact_rate(min(fps, 1000)) if fps else DEFAULT_RATE
    files = planned.files if planned else []
    single = planned is not None and len(planned.packets) > 0  # Finding a chain reads it all.
    if isinstance(source, str):
        source = Path(source)
    if isinstance(source, Path) and source.is_dir():
        yield images.from_folder(source, limits, rate, files)
        return
    with closing(Data(source)) as data:
        if not data.size:
            raise VideoError("empty", "The file is empty.")
        if images.is_zip(data):
            yield images.from_zip(data, limits, rate, files)
        elif images.is_image(data):
            yield images.from_image(data, limits, rate)
        elif not single and len(links := ogg_links(data)) > 1:
            yield Chain(links, limits, threads)
        else:
            yield StreamReader(data, limits, threads, rate if fps else None)


def _exact(value: float, denominator: int = 1_000_000) -> Fraction:
    return Fraction(value).limit_denominator(denominator)


def _fitted(size: Size, max_size: int | None) -> Size:
    if max_size is None or max(size) <= max_size:
        return size
    width, height = (max(1, round(side * max_size / max(size))) for side in size)
    return width, height
