"""What a method knows about a shot that its label frames do not show."""

from dataclasses import dataclass

from segcore._util.arrays import Floats, Ints


@dataclass(frozen=True)
class ShotLayers:
    """The motion layers of one shot."""

    background: int
    motions: dict[int, tuple[int, Floats]]
    """For each layer id, its first frame and (n, 6) affine motions from that frame on.

    A row (a, b, c, d, e, f) takes a pixel to the next frame: x' = ax + by + c, y' = dx + ey + f.
    """


@dataclass(frozen=True)
class ShotHierarchy:
    """One shot and its hierarchy. It may name ids that ended up with no pixel."""

    first: int
    last: int
    """Inclusive."""
    regions: float
    """Mean number of regions in a frame at the stored level."""
    merges: Ints
    """(M, 2) in order: the id that is kept, and the one absorbed, which is never named again."""
    merge_regions: Floats
    """(M,) mean number of regions in a frame after each merge; it never rises."""
    layers: ShotLayers | None = None
