"""Settings of `method=layers`. Lengths are in pixels of the working size."""

from typing import Literal

from pydantic import Field

from segcore.params.group import Group


class Layering(Group):
    """How motion layers are found. Costs are in nats for a supervoxel of mean size."""

    solver: Literal["graph", "icm"] = "graph"
    """`graph` labels tracked regions over many frames at once, by the settings here. `icm` is the
    paper's frame-by-frame estimate, by those of `joint`."""
    most: int = Field(8, ge=1, le=16)
    """Most layers at a time, when `layers` is not given. It holds for both solvers."""
    window: int = Field(64, ge=8, le=160)
    """Frames decided at a time, with half as many again as look-ahead. `merging.window` caps it."""
    proposals: int = Field(12, ge=1, le=64)
    """Places in a window from which a new layer is tried, and half as many in a second round."""
    layer_cost: float = Field(20.0, ge=0, le=10_000)
    """What a layer must gain in each frame of some stretch of time. More gives fewer layers."""
    limbs: bool = True
    """Join to a body the parts that stay on it and swing to and fro. Off when `layers` is given."""
    slack: float = Field(0.15, ge=0.02, le=5)
    """Pixels by which even a rigid layer may stray from its motion. More overlooks slow things."""
    slack_with_speed: float = Field(0.04, ge=0, le=1)
    """Further slack for each pixel of a layer's speed. More overlooks parallax."""
    colour: float = Field(2.0, ge=0, le=20)
    """Weight of a label's colour and texture under its layer's histogram."""
    place: float = Field(1.0, ge=0, le=20)
    """Weight of a label's distance from the rest of its layer."""
    background: float = Field(0.8, ge=0, le=20)
    """Cost of not being background. More gives tighter outlines, and loses thin parts."""
    boundary: float = Field(1.3, ge=0, le=50)
    """Cost of a boundary one label long where the picture has no edge."""
    contrast: float = Field(8.0, ge=0.5, le=100)
    """Lab difference at which a boundary costs about half as much."""
    continuity: float = Field(3.0, ge=0, le=50)
    """Cost of changing layer from one frame to the next. More gives less flicker."""
    hold: float = Field(3.0, ge=0, le=50)
    """Reward for staying in a layer while that stands still."""
    rounds: int = Field(2, ge=1, le=20)
    """Rounds of fitting and labelling once the layers are chosen."""


class Joint(Group):
    """The second paper's joint estimate of motion, intensity segments and layers."""

    correlation: float = Field(0.5, ge=0, le=0.95)
    """ρ: between the backward and forward frame differences (eq. 9)."""
    edge_pull: float = Field(4.0, ge=0, le=50)
    """α: how strongly layers' boundaries are drawn to those of intensity segments (eq. 14)."""
    intensity: float | None = Field(None, gt=0, le=1e4)
    """λ1 (eq. 15). Each of the four weights that is not given is set by equalising the terms."""
    segment_smoothness: float | None = Field(None, gt=0, le=1e4)
    """λ2. More gives larger intensity segments."""
    motion_smoothness: float | None = Field(None, gt=0, le=1e4)
    """λ3. More gives smoother motion within a layer."""
    layer_smoothness: float | None = Field(None, gt=0, le=1e4)
    """λ4. More gives shorter boundaries between layers."""
    radius: int = Field(2, ge=1, le=3)
    """Of the square neighbourhood; 2 gives the paper's 24 points."""
    iterations: int = Field(4, ge=0, le=50)
    """Rounds of ICM over the three fields; they stop sooner once no layer changes."""
    levels: int = Field(4, ge=2, le=32)
    """Clusters of the k-means that starts the intensity field."""
    start_smoothness: float = Field(20.0, ge=0.1, le=1000)
    """Weight of global smoothness in the first motion field."""
    block: int = Field(16, ge=4, le=128)
    """Side of the blocks whose affine motions are clustered."""
    block_misfit: float = Field(0.25, ge=0.01, le=10)
    """A block whose motion strays further than this from its affine fit is left out."""
    distinct: float = Field(0.5, ge=0.02, le=20)
    """Pixels by which two motions must differ to be two layers, when `layers` is not given."""
    least_area: float = Field(0.01, ge=0.0001, le=0.5)
    """Share of the frame that a new layer must explain."""
    assignment_smoothness: float = Field(0.3, ge=0, le=100)
    """Weight of the spatial constraint when pixels are first assigned to motions."""
    memory: float = Field(0.2, ge=0, le=10)
    """Cost, in that assignment, of leaving the layer that a pixel had in the frame before."""
