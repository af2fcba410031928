"""supervoxels.zip: the tracked pieces that regions and objects are made of."""

from dataclasses import dataclass
from functools import cached_property

from segcore._util.arrays import Floats, Ints
from segcore._util.pieces import Runs


@dataclass(frozen=True)
class SupervoxelFrame:
    """One frame's supervoxels at the working size, numbered from 0."""

    runs: Runs
    ids: Ints
    """(N,) each one's name, which lasts through the shot."""
    motions: Floats
    """(N, 2) dx and dy in working pixels, to the next frame."""
    arrivals: Floats
    """(N, 2) the same from the frame before."""

    @cached_property
    def labels(self) -> Ints:
        """(H, W) indices into the other arrays."""
        return self.runs.painted(self.runs.values)
