"""The one way that video comes in: the frames that a player shows, with their times."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, Self

from segcore._util.arrays import Bytes, Mask
from segcore.errors import VideoError
from segcore.video.decode import images
from segcore.video.decode.chain import Chain
from segcore.video.decode.container import Data
from segcore.video.decode.frame_cache import FrameCache
from segcore.video.decode.picture import Picture, Scalers, Size
from segcore.video.decode.stream import StreamReader
from segcore.video.decode.structure import ogg_links
from segcore.video.decode.timeline import Damage, Selection, Stamp, Tick, damaged, ticks
from segcore.video.metadata import Limits, VideoInfo

_SAME_TIME = Fraction(6, 10_000)  # Allows for a time that was stored rounded to milliseconds.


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
    _picture: Picture = field(repr=False)
    _scalers: Scalers = field(repr=False)

    def rgb(self, size: Size | None = None) -> Bytes:
        """(H, W, 3) upright sRGB, at the reader's size or area-averaged to (width, height)."""
        return self._picture.rgb(size or self.size, self._scalers)

    def opaque(self) -> Mask | None:
        """(H, W) at the reader's size, false where transparent; None without alpha."""
        return self._picture.opaque(self.size, self._scalers)


class VideoReader:
    """Reads a video file, a still image, or a folder or zip of images. Raises VideoError.

    `start` and `end` are seconds from the first frame. `threads` may share the decoding of a frame,
    which never changes its pixels.
    """

    def __init__(
        self,
        path: str | Path | BinaryIO,
        *,
        start: float | None = None,
        end: float | None = None,
        max_size: int | None = None,
        max_fps: float | None = None,
        limits: Limits | None = None,
        threads: int = 1,
    ) -> None:
        self._limits = limits or Limits()
        self._selection = Selection(_exact(start) or Fraction(0), _exact(end), _exact(max_fps))
        self._scalers = Scalers()
        with ExitStack() as stack:
            self._source = stack.enter_context(open_source(path, self._limits, threads))
            self._frame_cache = stack.enter_context(closing(FrameCache()))
            self.info = self._source.info
            self._limits.check_size(self.info.width, self.info.height)
            self._limits.check_length(self.info.duration, self.info.frames)
            self._resources = stack.pop_all()
        self.size = _fitted((self.info.width, self.info.height), max_size)
        """Width and height of the frames, after `max_size`."""
        rate = min(self.info.frame_rate, max_fps or math.inf)
        self.frame_rate = Fraction(rate).limit_denominator(10_000)
        """Nominal frames a second, after `max_fps`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def frames_total(self) -> int | None:
        """An estimate of the selected frames. A file that states no length is skimmed for it."""
        frames, duration = self._length
        if not frames:
            return None
        span = min(self._selection.end or duration, duration) - self._selection.start
        rate = min(frames / duration, self._selection.max_fps or math.inf)
        return max(1, math.ceil(span * rate - 0.05))

    def measured_info(self) -> VideoInfo:
        """`info`, with the length counted where the file states none and that is quick."""
        if not self._source.small:
            return self.info
        frames, duration = self._length
        return self.info.model_copy(update={"frames": frames, "duration": float(duration)})

    @cached_property
    def first_time(self) -> Fraction:
        """Seconds from the source's first frame to the first selected one."""
        if not self._selection.start:
            return Fraction(0)
        with closing(self.frames()) as frames:
            return next(frames).source_time

    def frames(self, first: int = 0) -> Generator[Frame]:
        """The selected frames from number `first` on: the same as reading from 0 gives."""
        if self._fault and self._selection.covers(self._fault[0] - _SAME_TIME):
            raise damaged(*self._fault)  # Now, rather than after an hour of work on the rest.
        zero = None
        with closing(self._stamps(first)) as stamps:
            for index, tick in enumerate(self._selection.apply(self._ticks(stamps))):
                if zero is None:
                    zero = self.first_time = tick.time
                if index >= first:
                    yield self._frame(index, tick, zero)
        if zero is None:
            lasts = f", which lasts {self.info.duration:.2f} s" if self.info.duration else ""
            raise VideoError(
                "empty_range", f"No frame lies between start and end in the video{lasts}."
            )

    def frame_at(self, source_index: int, source_time: float | Fraction) -> Frame:
        """One frame, by the numbers that an earlier reading gave it, using the file's index.

        The selection plays no part, so the frame's `index` and `time` are those of the source.
        Asking for a recent frame again, or for one a little further on, is cheap.
        """
        time = Fraction(source_time)
        stamp = self._frame_cache.stamp(source_index, lambda: self._onward(source_index, time))
        return self._frame(source_index, Tick(source_index, time, stamp.length, stamp.picture), 0)

    def _onward(self, index: int, time: Fraction) -> Generator[Stamp]:
        """The source's frames from the one with this index and time."""
        with closing(self._source.near(time)) as stamps:
            if found := _stamped(stamps, self._source.origin + time):
                yield from chain([found], stamps)
                return
        with closing(self._stamps(index, Selection(Fraction(0), None, None))) as stamps:
            yield from islice(stamps, index, None)

    @cached_property
    def _length(self) -> tuple[int, Fraction]:
        """The source's frames and seconds, as stated or else as counted."""
        if self.info.frames and self.info.duration:
            return self.info.frames, Fraction(self.info.duration)
        frames, duration = self._source.count()
        self._limits.check_length(float(duration), frames)
        return frames, duration

    @cached_property
    def _fault(self) -> tuple[Fraction, str] | None:
        return self._source.fault()

    def _ticks(self, stamps: Iterable[Stamp]) -> Iterator[Tick]:
        for tick in ticks(stamps, self._source.origin, self._source.broadcast):
            self._limits.check_length(float(tick.time + tick.length), tick.index + 1)
            yield tick

    def _frame(self, index: int, tick: Tick, zero: Fraction | int) -> Frame:
        assert tick.picture is not None, "decoding began after a frame that is wanted"
        return Frame(
            index=index,
            source_index=tick.index,
            time=tick.time - zero,
            duration=tick.length,
            source_time=tick.time,
            size=self.size,
            _picture=tick.picture,
            _scalers=self._scalers,
        )

    def _stamps(self, first: int, selection: Selection | None = None) -> Generator[Stamp]:
        """Every frame of the source, decoded from a key frame before selected frame `first`."""
        outline = self._outline_to_entry(first, selection or self._selection)
        if outline:
            entry = outline.pop()
            with closing(self._source.stamps(entry.entry)) as decoded:
                found = _stamped(islice(decoded, 1), entry.time)
                if found is not None:  # Else the key frame was not a place to begin after all.
                    yield from chain(outline, [found], decoded)
                    return
        yield from self._source.stamps()

    def _outline_to_entry(self, first: int, selection: Selection) -> list[Stamp]:
        """Stamps up to and with the last key frame before the wanted one; none if that is frame 0.

        Strictly before, because an interlaced frame is completed from the one that precedes it.
        """
        if not (first or selection.start):
            return []
        seen: list[Stamp] = []

        def noted(stamps: Iterable[Stamp]) -> Iterator[Stamp]:
            for stamp in stamps:
                seen.append(stamp)
                yield stamp

        with closing(self._source.outline()) as outline:
            wanted = next(islice(selection.apply(self._ticks(noted(outline))), first, None), None)
        reach = len(seen) if wanted is None else wanted.index
        entry = next((i for i in range(reach - 1, 0, -1) if seen[i].entry is not None), -1)
        return seen[: entry + 1]


@contextmanager
def open_source(
    source: str | Path | BinaryIO, limits: Limits, threads: int = 1
) -> Iterator[StreamReader | Chain | images.Images]:
    """What a path or file holds, going by its content."""
    if isinstance(source, str):
        source = Path(source)
    if isinstance(source, Path) and source.is_dir():
        yield images.from_folder(source, limits)
        return
    with closing(Data(source)) as data:
        if not data.size:
            raise VideoError("empty", "The file is empty.")
        if images.is_zip(data):
            yield images.from_zip(data, limits)
        elif images.is_image(data):
            yield images.from_image(data, limits)
        elif len(links := ogg_links(data)) > 1:
            yield Chain(links, limits, threads)
        else:
            yield StreamReader(data, limits, threads)


def _stamped(stamps: Iterable[Stamp], time: Fraction | None) -> Stamp | None:
    """The frame that bears this time, if decoding from an unproven place reaches it."""
    try:
        for stamp in stamps:
            if time is None or stamp.time is None or stamp.time > time + _SAME_TIME:
                break
            if stamp.time >= time - _SAME_TIME:
                return stamp
    except Damage:
        pass  # If the damage is real, reading from the start meets it too.
    return None


def _exact(value: float | None) -> Fraction | None:
    return None if value is None else Fraction(value).limit_denominator(1_000_000)


def _fitted(size: Size, max_size: int | None) -> Size:
    if max_size is None or max(size) <= max_size:
        return size
    width, height = (max(1, round(side * max_size / max(size))) for side in size)
    return width, height
