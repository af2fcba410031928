"""Reading a result's frames for a tracker, forwards or backwards."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from itertools import chain
from tempfile import SpooledTemporaryFile

from segcore._util.arrays import Bytes, Ints
from segcore._util.threads import ahead
from segcore.formats.stored import StoredResult
from segcore.objects.follower import Skipped
from segcore.objects.interface import PromptScene, TrackerPicture
from segcore.objects.light import Light
from segcore.objects.prompts import Tracker

_NEIGHBOURS = (1, -1, 3, -3, 5, -5)
_COARSE_LEVEL = 16
_IN_MEMORY = 64 << 20


def step_borders(result: StoredResult, tracker: Tracker) -> list[int]:
    """The frames at which one step may hand over to another, a few seconds of work apart.

    They are further apart where reaching them would take too much decoding.
    """
    manifest, count = result.manifest, len(result)
    length, waste = (128, 4) if tracker == "graph" else (24, 32)
    if tracker == "graph":  # Unlike the model's, its time grows with the frame.
        length = min(max(length * 1_000_000 // (manifest.width * manifest.height), 32), length)
    flash = manifest.frames.flash
    places = range(length, count - length // 4, length)
    borders = [0, *(frame for frame in places if flash is None or not flash[frame]), count]
    return [borders[run.start] for run in result.source.plan().runs(borders, waste=waste)[1:]]


def read_scene(result: StoredResult, frame: int, regions: int | None = None) -> PromptScene:
    """A prompted frame, with the regions of a level."""
    shot, rgb = result.manifest.shot_at(frame), result.source.frame(frame).rgb()
    light, labels = Light.of(rgb), result.labels(frame)

    @cache
    def neighbours() -> list[Bytes]:
        near = [frame + k for k in _NEIGHBOURS if shot.first_frame <= frame + k <= shot.last_frame]
        others = (result.source.frame(index).rgb() for index in sorted(near[:3]))
        return [light.shown(other) for other in others if (other != rgb).any()]

    def coarser() -> Ints:
        return result.level(_COARSE_LEVEL).relabel(labels)

    return PromptScene(light.shown(rgb), result.level(regions).relabel(labels), coarser, neighbours)


def read_frames(
    result: StoredResult, frames: range, tick: Callable[[], None], spare: Callable[[], bool]
) -> Generator[TrackerPicture | Skipped, None, None]:
    """Consecutive frames, rising or falling, of which the first is always a picture.

    Each is decoded once, ahead of time while a core is `spare`. `tick` is called for each.
    """
    span = range(min(frames[0], frames[-1]), max(frames[0], frames[-1]) + 1)
    held, flash = result.manifest.frames.held, result.manifest.frames.flash
    with closing(_rising(result, span)) as rising, ExitStack() as stack:
        first = next(rising)  # On this thread, since a long seek reports its progress.
        rest = stack.enter_context(closing(ahead(rising, spare)))
        pictures = _reporting(chain([first], rest), tick)
        if frames.step < 0:
            pictures = _reversed(pictures)
        yield next(pictures)
        for frame, picture in zip(frames[1:], pictures, strict=True):
            if held is not None and held[max(frame, frame - frames.step)]:
                yield "repeat"
            else:
                yield "flash" if flash is not None and flash[frame] else picture


def _rising(result: StoredResult, span: range) -> Generator[TrackerPicture, None, None]:
    with (
        closing(result.source.frames(span)) as frames,
        closing(result.iter_labels(span[0], span[-1])) as labels,
        closing(result.iter_supervoxels(span[0], span[-1])) as stored,
    ):
        kept = result.has_supervoxels
        for frame, regions in zip(frames, labels, strict=True):
            step = max(round((regions.size / 100_000) ** 0.5), 1)
            picture = TrackerPicture(
                frame.rgb(), regions[step // 2 :: step, step // 2 :: step], None
            )
            if kept:
                tracked = next(stored)
                picture = replace(
                    picture, supervoxels=tracked.runs.painted(tracked.ids[tracked.runs.values])
                )
            yield picture


def _reporting(
    pictures: Iterable[TrackerPicture], tick: Callable[[], None]
) -> Iterator[TrackerPicture]:
    for picture in pictures:
        tick()
        yield picture


def _reversed(pictures: Iterator[TrackerPicture]) -> Iterator[TrackerPicture]:
    with SpooledTemporaryFile(_IN_MEMORY) as file:
        places = []
        for picture in pictures:
            places.append(file.tell())
            pickle.dump(picture, file, pickle.HIGHEST_PROTOCOL)
        for place in reversed(places):
            file.seek(place)
            yield pickle.load(file)
