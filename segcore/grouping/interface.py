"""What a segmentation method offers the pipeline, which does all else for every method alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from segcore._util.arrays import Arrays, Bytes, Floats, Ints
from segcore._util.sizes import Size
from segcore.formats.shots import ShotHierarchy, ShotLayers
from segcore.formats.supervoxels import Seam, SupervoxelFrame

BLOCK = 8
"""The most frames in a block."""

_LEAST_SUPERVOXEL = 25  # Mean pixels.

_Cues = TypeVar("_Cues")
_Track = TypeVar("_Track")
_Features = TypeVar("_Features")
_Block = TypeVar("_Block")
_State = TypeVar("_State")


@dataclass(frozen=True)
class Observation(Generic[_Features]):
    """A tracked frame."""

    supervoxels: SupervoxelFrame
    features: _Features
    """What grouping needs of it."""
    drift: Floats
    """Whatever builds up from the tracker's first frame, such as the pan, in terms that add."""
    fields: Bytes | None = None
    """A PNG file that shows the method's inner state, when `outputs` asks for it."""


@dataclass(frozen=True)
class Assignment:
    """Which region each supervoxel belongs to, for the next frames of a shot."""

    frames: int
    ids: Ints
    """(N,) sorted names of at least the supervoxels in those frames."""
    regions: Ints
    """(N,) numbered from 0 in the shot. A number keeps its meaning in later assignments."""
    colours: Floats
    """(N, 4) each one's volume in those frames, and its R, G and B weighted by that."""
    notes: Arrays
    """Whatever the method's `summarise` needs."""
    by_frame: bool = False
    """Then a supervoxel may change region, and `ids` are those of `frame_ids`."""

    def regions_of(self, place: int, frame: SupervoxelFrame) -> Ints:
        """The region of each supervoxel in one of the frames, which count from 0."""
        ids = frame_ids(place, len(frame.ids)) if self.by_frame else frame.ids
        return self.regions[np.searchsorted(self.ids, ids)]


def frame_ids(place: int, count: int) -> Ints:
    """Names for one frame's labels that no other frame of an assignment has."""
    return np.arange(count, dtype=np.int32) + np.int32(place << 20)


@dataclass(frozen=True)
class Summary:
    """A shot as `ShotHierarchy` has it, but with ids from 0, frames from the shot's start,
    and motions in working pixels."""

    regions: float
    merges: Ints
    merge_regions: Floats
    background: int | None = None
    """The rest is for motion layers."""
    layer_frames: Ints | None = None
    """(M, 2) layer and frame, sorted, with no gap in a layer's frames."""
    layer_motions: Floats | None = None
    """(M, 2, 3) affine maps from that frame to the next."""

    def placed(
        self, tracked: Ints, end: int, offset: int, working: Size, full: Size
    ) -> ShotHierarchy:
        """In the terms of the whole video, where the shot's ids start at `offset`.

        `tracked` has the numbers of the frames that were grouped. The others repeat those.
        """
        layers = None
        if self.background is not None:
            assert self.layer_frames is not None and self.layer_motions is not None
            scale = np.divide(full, working)
            grow = np.vstack([np.column_stack([np.diag(scale), (scale - 1) / 2]), [0, 0, 1]])
            last_row = np.broadcast_to([0, 0, 1], (len(self.layer_motions), 1, 3))
            maps = grow @ np.hstack([self.layer_motions, last_row]) @ np.linalg.inv(grow)
            names, starts = np.unique(self.layer_frames[:, 0], return_index=True)
            rows = np.split(maps[:, :2].reshape(-1, 6).astype(np.float32), starts[1:])
            motions, ends = {}, np.append(tracked[1:], end)
            for name, start, own in zip(names, starts, rows, strict=True):
                place = self.layer_frames[start, 1]
                moving = ends[place : place + len(own)] - 1 - tracked[place]
                each = np.tile(np.eye(2, 3, dtype=np.float32).ravel(), (moving[-1] + 1, 1))
                each[moving] = own
                motions[int(name) + offset] = int(tracked[place]), each
            layers = ShotLayers(self.background + offset, motions)
        merges = self.merges + offset
        return ShotHierarchy(
            int(tracked[0]), end - 1, self.regions, merges, self.merge_regions, layers
        )


class Method(Protocol[_Cues, _Track, _Features, _Block, _State]):
    """No call changes its arguments, so that calls can run on different threads.

    Blocks and states are dataclasses that `segcore._util.serialization` can store.
    """

    @property
    def block_type(self) -> type[_Block]: ...

    @property
    def state_type(self) -> type[_State]: ...

    @property
    def window(self) -> int:
        """Blocks that are decided at a time, with half as many again as look-ahead."""
        ...

    @property
    def drift_memory(self) -> Floats:
        """How much of each part of the drift outlasts a chunk."""
        ...

    def most_regions(self, pixels: int) -> int:
        """The most regions that its stored blocks can be regrouped to, at a working size of so many
        pixels; 0 if they are not kept."""
        ...

    def measure(self, rgb: Bytes, following: Bytes | None) -> _Cues:
        """Measure a frame at the working size, given the next of its shot, if there is one."""
        ...

    def advance(self, last: _Track | None, cues: _Cues) -> _Track:
        """Label the frame. `last` is None at the start of a shot or chunk."""
        ...

    def observe(self, last: _Track | None, track: _Track, cues: _Cues) -> Observation[_Features]:
        """Sum up the labelled frame."""
        ...

    def block(self, features: Sequence[_Features]) -> _Block:
        """Pool up to `BLOCK` consecutive frames, in the form that is stored."""
        ...

    def stitched(self, block: _Block, names: Ints, drift: Floats, seam: Seam | None) -> _Block:
        """Fit a chunk's block into its shot.

        `names` replace the tracker's ids, and `drift` is to be added to the tracker's own. `seam`
        joins the first block of a chunk to the chunk before.
        """
        ...

    def sliced(self, block: _Block, frames: slice) -> _Block:
        """The part of a block that lies on one side of a dissolve."""
        ...

    def group(
        self, state: _State | None, before: _Block | None, blocks: Sequence[_Block], decided: int
    ) -> tuple[_State, Assignment]:
        """Assign the first `decided` blocks of a window.

        `state` is what the shot's last window left, and `before` the last block that it decided.
        """
        ...

    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        """Describe a whole shot. The assignments are read from disk each time they are indexed."""
        ...


AnyMethod = Method[Any, Any, Any, Any, Any]


def supervoxel_count(wanted: int, pixels: int) -> int:
    """Fewer in a tiny frame, where each would have too few pixels to be matched."""
    return max(min(wanted, pixels // _LEAST_SUPERVOXEL), 1)


def look_ahead(window: int) -> int:
    """The blocks beyond a window that are grouped with it."""
    return (window + 1) // 2
