"""Reading a result's frames for a tracker, forwards or backwards."""

import pickle
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from tempfile import SpooledTemporaryFile

import numpy as np

from segcore.formats.stored import StoredResult
from segcore.objects.follower import Skipped
from segcore.objects.interface import Picture, Scene
from segcore.objects.light import Light

_NEIGHBOURS = (1, -1, 2, -2, 3, -3)
_IN_MEMORY = 64 << 20


def step_borders(result: StoredResult, length: int) -> list[int]:
    """Frames about `length` apart, at which one step may hand over to another."""
    return list(range(length, len(result) - length // 4, length))


def read_scene(result: StoredResult, frame: int, regions: int | None = None) -> Scene:
    """A prompted frame, with the regions of a level."""
    shot = result.manifest.shot_at(frame)
    others = [frame + k for k in _NEIGHBOURS if shot.first_frame <= frame + k <= shot.last_frame]
    pictures = {index: result.source.frame(index).rgb() for index in sorted([frame, *others[:3]])}
    light, rgb = Light.of(pictures[frame]), pictures.pop(frame)
    neighbours = (light.shown(other) for other in pictures.values() if (other != rgb).any())
    return Scene(light.shown(rgb), result.labels(frame, regions), tuple(neighbours))


def read_frames(
    result: StoredResult, frames: range, tick: Callable[[], None]
) -> Generator[Picture | Skipped, None, None]:
    """Consecutive frames, rising or falling, of which the first is always a picture.

    Each is decoded once. `tick` is called for every frame that is read.
    """
    span = range(min(frames[0], frames[-1]), max(frames[0], frames[-1]) + 1)
    with closing(_rising(result, span, tick)) as rising:
        pictures = rising if frames.step > 0 else _reversed(rising)
        last = next(pictures)
        yield last
        for picture in pictures:
            yield "repeat" if np.array_equal(picture.rgb, last.rgb) else picture
            last = picture


def _rising(
    result: StoredResult, span: range, tick: Callable[[], None]
) -> Generator[Picture, None, None]:
    with (
        closing(result.source.frames(span)) as frames,
        closing(result.iter_labels(span[0], span[-1])) as labels,
        closing(result.iter_supervoxels(span[0], span[-1])) as stored,
    ):
        kept = result.has_supervoxels
        for frame, regions in zip(frames, labels, strict=True):
            tick()
            step = max(round((regions.size / 100_000) ** 0.5), 1)
            picture = Picture(frame.rgb(), regions[step // 2 :: step, step // 2 :: step], None)
            if kept:
                tracked = next(stored)
                picture = replace(
                    picture, supervoxels=tracked.runs.painted(tracked.ids[tracked.runs.values])
                )
            yield picture


def _reversed(pictures: Iterator[Picture]) -> Iterator[Picture]:
    with SpooledTemporaryFile(_IN_MEMORY) as file:
        places = []
        for picture in pictures:
            places.append(file.tell())
            pickle.dump(picture, file, pickle.HIGHEST_PROTOCOL)
        for place in reversed(places):
            file.seek(place)
            yield pickle.load(file)
