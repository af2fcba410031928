"""What a tracker is given, and what it offers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Protocol, TypeVar

from segcore._util.arrays import Bytes, Ints, Mask
from segcore._util.sizes import Size
from segcore.objects.cues.window import Box
from segcore.objects.prompts import BoxPrompt, ClickPrompt

_State = TypeVar("_State")
_Value = TypeVar("_Value")

_CACHED = 512


@dataclass(frozen=True)
class TrackerPicture:
    """One frame of a result. Its labels cover the whole frame, and may be of any size."""

    rgb: Bytes
    """(H, W, 3) at the result's size, like every mask."""
    regions: Ints
    supervoxels: Ints | None
    """None if the result has not kept them."""

    @property
    def finest_labels(self) -> Ints:
        """The supervoxels, or else the regions in their place."""
        return self.regions if self.supervoxels is None else self.supervoxels

    @property
    def size(self) -> Size:
        return self.rgb.shape[1], self.rgb.shape[0]


@dataclass(frozen=True, eq=False)
class PromptScene:
    """A prompted frame."""

    rgb: Bytes
    regions: Ints
    """(H, W) at the result's size."""
    coarser: Callable[[], Ints]
    """Gives the same at a level where a large thing is often one region."""
    neighbours: Callable[[], list[Bytes]]
    """Gives the pictures of a few nearby frames of its shot, which show what moves."""
    _measured: dict[tuple[object, ...], Any] = field(default_factory=dict, repr=False)
    _lock: Lock = field(default_factory=Lock, repr=False)

    @property
    def size(self) -> Size:
        return self.rgb.shape[1], self.rgb.shape[0]

    def cached(self, key: tuple[object, ...], measure: Callable[[], _Value]) -> _Value:
        """Measure something small, unless it was lately asked for under the same key."""
        with self._lock:
            value = self._measured.pop(key, None)
        value = measure() if value is None else value
        with self._lock:
            self._measured[key] = value
            if len(self._measured) > _CACHED:
                del self._measured[next(iter(self._measured))]
        return value


class ObjectTracker(Protocol[_State]):
    """States are dataclasses that `segcore._util.serialization` can save."""

    @property
    def state_type(self) -> type[_State]: ...

    @property
    def caution(self) -> float:
        """How soon a doubtful correction fades. The less often it errs, the higher this is."""
        ...

    def from_box(self, scene: PromptScene, box: BoxPrompt) -> Mask:
        """The thing that a box is drawn round."""
        ...

    def from_rough(self, scene: PromptScene, rough: Mask) -> Mask:
        """The thing that a mask roughly covers."""
        ...

    def from_clicks(self, scene: PromptScene, clicks: tuple[ClickPrompt, ...]) -> Mask:
        """The thing that clicks alone show. At least one of them adds."""
        ...

    def part_at(self, scene: PromptScene, mask: Mask, click: ClickPrompt, first: Box) -> Mask:
        """The pixels to add or remove for a click that contradicts a mask.

        `first` lies round the mask before any click, so the same for each click on a frame.
        """
        ...

    def start(self, picture: TrackerPicture, mask: Mask, earlier: _State | None) -> _State:
        """Take a frame's mask as true. `earlier` is the state in which tracking reached it."""
        ...

    def follow(
        self, state: _State, first: TrackerPicture, pictures: Iterable[TrackerPicture]
    ) -> Iterator[tuple[Mask, _State]]:
        """A mask for each of the pictures that come after `first`, forwards or backwards in time.

        `state` belongs to `first`. Tracking can carry on from the last state that is given.
        """
        ...


AnyTracker = ObjectTracker[Any]
