"""What a segmentation method offers the pipeline, which does all else for every method alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from segcore._util.arrays import Arrays, Bytes, Floats, Ints
from segcore._util.pieces import Runs
from segcore._util.sizes import Size
from segcore.formats.shots import ShotHierarchy, ShotLayers

_Cues = TypeVar("_Cues")
_Track = TypeVar("_Track")
_State = TypeVar("_State")


@dataclass(frozen=True)
class SupervoxelFrame:
    """What the second pass needs of a frame. Its supervoxels are numbered from 0."""

    runs: Runs
    """The labels at the working size."""
    ids: Ints
    """(N,) each label's name through the shot."""
    motions: Floats
    """(N, 2) working pixels to the next frame."""
    arrivals: Floats
    """(N, 2) working pixels from the frame before."""
    fields: Bytes | None = None
    """A PNG file that shows the method's inner state, when `outputs` asks for it."""


@dataclass(frozen=True)
class Assignment:
    """Which region each supervoxel belongs to, for the next frames of a shot."""

    frames: int
    ids: Ints
    """(N,) sorted names of at least the labels in those frames."""
    regions: Ints
    """(N,) numbered from 0 in the shot. A number keeps its meaning in later assignments."""
    colours: Floats
    """(N, 4) each label's volume in those frames, and its R, G and B weighted by that."""
    notes: Arrays
    """Whatever the method's `summarise` needs."""

    def regions_of(self, tracked: SupervoxelFrame) -> Ints:
        return self.regions[np.searchsorted(self.ids, tracked.ids)]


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

    def placed(self, first: int, end: int, offset: int, working: Size, full: Size) -> ShotHierarchy:
        """In the terms of the whole video, where the shot's ids start at `offset`."""
        layers = None
        if self.background is not None:
            assert self.layer_frames is not None and self.layer_motions is not None
            scale = np.divide(full, working)
            grow = np.vstack([np.column_stack([np.diag(scale), (scale - 1) / 2]), [0, 0, 1]])
            last_row = np.broadcast_to([0, 0, 1], (len(self.layer_motions), 1, 3))
            maps = grow @ np.hstack([self.layer_motions, last_row]) @ np.linalg.inv(grow)
            names, starts = np.unique(self.layer_frames[:, 0], return_index=True)
            rows = np.split(maps[:, :2].reshape(-1, 6).astype(np.float32), starts[1:])
            motions = {
                int(name) + offset: (int(self.layer_frames[start, 1]) + first, own)
                for name, start, own in zip(names, starts, rows, strict=True)
            }
            layers = ShotLayers(self.background + offset, motions)
        return ShotHierarchy(
            first, end - 1, self.regions, self.merges + offset, self.merge_regions, layers
        )


class Method(Protocol[_Cues, _Track, _State]):
    """Three stages, which run on different threads and so never change their arguments.

    Tracks and states are dataclasses that `segcore._util.serialization` can save.
    """

    @property
    def track_type(self) -> type[_Track]: ...

    @property
    def state_type(self) -> type[_State]: ...

    def measure(self, rgb: Bytes, following: Bytes | None) -> _Cues:
        """Measure a frame at the working size, given the next of its shot, if there is one."""
        ...

    def advance(self, last: _Track | None, cues: _Cues) -> _Track:
        """Label the frame. `last` is None at the start of a shot."""
        ...

    def assign(
        self, state: _State | None, last: _Track | None, track: _Track, cues: _Cues
    ) -> tuple[_State, SupervoxelFrame, Assignment | None]:
        """Add the frame to the shot's evidence. By its end, assignments cover every frame."""
        ...

    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        """Describe a whole shot. The assignments are read from disk each time they are indexed."""
        ...


AnyMethod = Method[Any, Any, Any]
