"""Mattes and cut-outs, frame by frame. A frame is the same alone as in any run of frames."""

import threading
import zlib
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Generic, Literal, NamedTuple, TypeVar

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Mask
from segcore._util.latest import LatestCaches
from segcore._util.memory import keep_freed_memory
from segcore.errors import ResultError
from segcore.formats.manifest import Manifest
from segcore.formats.stored import StoredResult
from segcore.objects.matting.alpha import soft_alpha
from segcore.objects.matting.foreground import foreground
from segcore.objects.matting.steadying import Matted, steady_alpha
from segcore.objects.matting.trimap import FOREGROUND, UNKNOWN, nearest
from segcore.video.reader import Frame

Edge = Literal["soft", "hard"]
Masks = Callable[[range], Iterator[Mask]]
"""Gives the (H, W) hard masks of consecutive frames."""

_STEADYING = 2  # Frames on each side whose edges are averaged.
_KEPT = 12
_SKIP = 8  # Frames to read onward rather than seek.
_SLIVER = np.ones((7, 7), np.uint8)  # What a mask may miss along the edge of a source's alpha.
_Item = TypeVar("_Item")


class CutOut(NamedTuple):
    """A thing in one frame."""

    alpha: Bytes
    """(H, W), 255 where it is opaque."""
    foreground: Bytes
    """(H, W, 3) the source, with the background's colour taken out of a soft edge."""

    def rgba(self) -> Bytes:
        """Straight RGBA. Far from the thing the colour is black, which costs an encoder nothing."""
        near = cv2.dilate(self.alpha, np.ones((17, 17), np.uint8))
        rgba = np.zeros((*self.alpha.shape, 4), np.uint8)
        cv2.copyTo(cv2.cvtColor(self.foreground, cv2.COLOR_RGB2RGBA), near, rgba)
        rgba[..., 3] = self.alpha
        return rgba


class _Recent:
    """A result's latest unsteadied mattes, by frame and mask, so that a changed mask finds none."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._mattes: OrderedDict[tuple[int, ...], Matted] = OrderedDict()

    def get(self, frame: int, masks: Sequence[Mask], make: Callable[[], Matted]) -> Matted:
        key = frame, *(zlib.crc32(np.packbits(mask).data) for mask in masks)
        with self._lock:
            matted = self._mattes.pop(key, None) or make()
            self._mattes[key] = matted
            if len(self._mattes) > _KEPT:  # A style may want two sets of objects at once.
                self._mattes.popitem(last=False)
        return matted


_recent = LatestCaches(_Recent, 2)


class Mattes:
    """The matte of one thing, for one thread. Asking for frames in rising order is cheapest.

    `feather` blurs a hard edge over so many pixels, and `invert` keeps all but the thing.
    """

    def __init__(
        self,
        result: StoredResult,
        masks: Masks,
        edge: Edge = "soft",
        *,
        feather: float = 0,
        invert: bool = False,
    ) -> None:
        keep_freed_memory()
        self._result, self._edge, self._feather, self._invert = result, edge, feather, invert
        self._recent = _recent.of(result)
        self._mask = _Cursor(masks, len(result)).read
        self._source = _Cursor(partial(map, result.source.frame), len(result)).read
        self._window: dict[int, Matted] = {}
        self._latest: tuple[int, Mask, Bytes] | None = None

    @classmethod
    def of_objects(
        cls, result: StoredResult, names: Iterable[str], edge: Edge = "soft"
    ) -> "Mattes":
        """Of stored objects together, as they are now: all of them, if none is named."""
        return cls(result, object_masks(result, names), edge)

    def alpha(self, frame: int) -> Bytes:
        """(H, W), 255 on the thing. Where the source has alpha of its own, it is kept."""
        return self._within_source(frame, self.coverage(frame))

    def cut_out(self, frame: int) -> CutOut:
        alpha = self.coverage(frame)
        rgb = _colours(self._source(frame))
        colours = foreground(rgb, alpha) if self._edge == "soft" else rgb
        return CutOut(self._within_source(frame, alpha), colours)

    def coverage(self, frame: int) -> Bytes:
        """(H, W) the thing's share of each pixel, however transparent the source is there."""
        if self._edge == "soft":
            alpha = self._steady(frame)
        else:
            alpha = feathered(self._thing(frame), self._feather)
        return ~alpha if self._invert else alpha

    def _steady(self, frame: int) -> Bytes:
        """A frame that repeats another has that one's matte, unless its mask was corrected."""
        (first,) = self._distinct.round(frame, 0)
        if self._latest is None or self._latest[0] != first:
            self._window = {
                each: self._window.get(each) or self._unsteady(each)
                for each in self._distinct.round(first, _STEADYING)
            }
            others = [matted for each, matted in self._window.items() if each != first]
            self._latest = first, self._mask(first), steady_alpha(self._window[first], others)
        _, mask, alpha = self._latest
        if frame == first or np.array_equal(self._mask(frame), mask):
            return alpha.copy()
        return soft_alpha(_colours(self._source(frame)), self._thing(frame))

    def _unsteady(self, frame: int) -> Matted:
        moving = [self._mask(each) for each in self._distinct.round(frame, 1)]

        def make() -> Matted:
            rgb = _colours(self._source(frame))
            return Matted(rgb, soft_alpha(rgb, self._thing(frame), moving))

        return self._recent.get(frame, moving, make)

    @cached_property
    def _distinct(self) -> "_Distinct":
        return _Distinct(self._result.manifest)

    def _thing(self, frame: int) -> Mask:
        """The mask, spread over what is transparent beside it: there the source has the edge."""
        mask, own = self._mask(frame), self._source_alpha(frame)
        if own is None or own.min() > 127:
            return mask
        near_thing, near_clear = (
            cv2.dilate(pixels.view(np.uint8), _SLIVER) > 0 for pixels in (mask, own <= 127)
        )
        unclaimed = ~mask & ((own <= 127) | near_thing & near_clear)
        trimap = np.where(unclaimed, np.uint8(UNKNOWN), np.uint8(FOREGROUND))
        unknown = np.flatnonzero(unclaimed)
        owners = nearest(trimap, unknown, FOREGROUND)
        return np.asarray(mask.ravel()[owners] & (owners >= 0))

    def _within_source(self, frame: int, alpha: Bytes) -> Bytes:
        own = self._source_alpha(frame)
        return (
            alpha if own is None else np.asarray(cv2.multiply(alpha, own, scale=1 / 255), np.uint8)
        )

    def _source_alpha(self, frame: int) -> Bytes | None:
        return self._source(frame).alpha() if self._result.manifest.source.has_alpha else None


def chosen_objects(result: StoredResult, names: Iterable[str]) -> list[str]:
    """The names, once each, or all if none is given. Raises ResultError if an object is missing."""
    objects = result.objects
    chosen = list(dict.fromkeys(names)) or objects.names
    if not chosen:
        raise ResultError("no_object", "The result has no objects: mark one first.")
    for name in chosen:
        objects.index(name)
    return chosen


def object_masks(result: StoredResult, names: Iterable[str]) -> Masks:
    """Of the `chosen_objects` together."""
    return partial(result.objects.iter_masks, chosen_objects(result, names))


def frames_behind(manifest: Manifest, span: range) -> range:
    """The frames whose masks the soft mattes of a span depend on."""
    distinct = _Distinct(manifest)
    first, last = (distinct.round(frame, _STEADYING + 1) for frame in (span[0], span[-1]))
    return range(first[0], max(last[-1], span[-1]) + 1)


def feathered(mask: Mask, width: float) -> Bytes:
    """(H, W) alpha that ramps from 2% to 98% over `width` pixels, which is four deviations."""
    alpha = mask.view(np.uint8) * np.uint8(255)
    return np.asarray(cv2.GaussianBlur(alpha, (0, 0), width / 4), np.uint8) if width else alpha


def _colours(frame: Frame) -> Bytes:
    return frame.rgb(matted=False)


class _Distinct:
    """The frames that do not repeat the one before."""

    def __init__(self, manifest: Manifest) -> None:
        held = manifest.frames.held
        distinct = np.ones(manifest.frame_count, bool) if held is None else ~held
        starts = [shot.first_frame for shot in manifest.shots]
        distinct[starts] = True
        self._frames = np.flatnonzero(distinct)
        self._shots = np.searchsorted(starts, self._frames, "right")

    def round(self, frame: int, reach: int) -> list[int]:
        """The one that a frame shows, and up to `reach` on each side of it in its shot."""
        place = int(np.searchsorted(self._frames, frame, "right")) - 1
        near = slice(max(place - reach, 0), place + reach + 1)
        return list(self._frames[near][self._shots[near] == self._shots[place]].tolist())


class _Cursor(Generic[_Item]):
    """Reads frames in order for as long as it can, and keeps the latest."""

    def __init__(self, items: Callable[[range], Iterator[_Item]], frames: int) -> None:
        self._items, self._frames = items, frames
        self._onward: Iterator[_Item] | None = None
        self._kept: deque[_Item] = deque(maxlen=_KEPT)
        self._next = 0

    def read(self, frame: int) -> _Item:
        if self._onward is None or not -len(self._kept) <= frame - self._next <= _SKIP:
            self._onward, self._next = self._items(range(frame, self._frames)), frame
            self._kept.clear()
        while self._next <= frame:
            self._kept.append(next(self._onward))
            self._next += 1
        return self._kept[frame - self._next]
