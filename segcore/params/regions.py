"""Settings of the first paper's stages. Lengths are in pixels of the working size."""

from typing import Annotated, Literal

from pydantic import Field

from segcore.params.group import Group


class Tracking(Group):
    """The grid that labels are tracked on, and their birth and death."""

    pixels: int = Field(103_000, ge=4_000, le=600_000)
    """Frames are shrunk to this many pixels for tracking. More keeps finer detail, at a cost."""
    labels: int = Field(1200, ge=10, le=4000)
    """Supervoxels in a frame, and at least twice `regions`. Tiny frames get fewer. More keeps
    smaller things apart."""
    first_frame: Literal["superpixels", "mean_shift"] = "superpixels"
    """The over-segmentation that new labels are merged from."""
    min_area: float = Field(0.25, ge=0.01, le=0.9)
    """A piece under this share of a mean label joins a neighbour. More loses thin parts."""
    compactness: float = Field(2.5, ge=0.1, le=100)
    """Colour difference that weighs as much as one label's width. More gives rounder labels."""
    motion_split: float = Field(6.0, ge=0, le=100)
    """Colour difference that weighs as much as a pixel of motion. More splits by motion."""
    hysteresis: float = Field(2.0, ge=1, le=100)
    """Labels split at this multiple of the usual cost and join at its inverse. More is steadier."""
    novelty: float = Field(8.0, ge=1, le=100)
    """Cost of leaving a pixel unexplained. Such areas become new labels, so less gives more."""
    chi_squared: float | None = Field(None, gt=0, le=1)
    """A label whose colours stray this far from its model is seeded again (section IV-D)."""


class Flow(Group):
    """Dense motion between neighbouring frames."""

    algorithm: Literal["dis", "sift"] = "dis"
    """Dense inverse search, or the paper's SIFT flow."""
    level: int = Field(1, ge=0, le=3)
    """Finest pyramid level of the search. Each step up costs a quarter and blurs motion edges."""
    stride: int = Field(6, ge=2, le=7)
    """Pixels between the patches that are matched. More is quicker and coarser."""
    refinements: int = Field(1, ge=0, le=20)
    """Rounds of variational smoothing on each level. More is slower, and truer in plain areas."""
    match_labels: bool = True
    """Correct each label's motion by matching its own pixels, which sharpens motion edges."""


class Diffusion(Group):
    """How labels are carried forward as a prior (section IV)."""

    propagation: Literal["soft", "hard"] = "soft"
    """`hard` binds each pixel that a core lands on, as the paper's MLP baseline does."""
    cores: Literal["interior", "skeleton"] = "interior"
    """The part of a label that is carried forward."""
    core_depth: int = Field(1, ge=0, le=10)
    """Pixels between a core and its label's boundary."""
    frames: int = Field(2, ge=1, le=8)
    """T: past frames that are fused (eq. 10). More is steadier and slower."""
    angles: int = Field(8, ge=2, le=32)
    """N: directions in the motion histogram (eq. 6)."""
    spread: float = Field(2.5, ge=0.8, le=8)
    """θγ: the prior's width where motion is incoherent (eq. 8). More lets labels stray further."""
    coherence: float = Field(0.7, ge=0, le=5)
    """θμ: how much coherent motion narrows it (eq. 8)."""
    stretch: float = Field(0.0, ge=0, le=1)
    """Width added along the motion, for each pixel that a label moves against the scene."""


class Appearance(Group):
    """Each label's colour mixture and texton histogram (sections IV-C and V-A)."""

    components: int = Field(2, ge=1, le=6)
    """Gaussians in a colour mixture."""
    history: float = Field(8.0, ge=0.5, le=200)
    """σd: frames over which old colours fade. More resists drift, but lags behind the light."""
    light_response: float = Field(0.0, ge=0, le=10)
    """How much the history shortens for each unit of change in mean lightness."""
    follow_light: bool = True
    """Allow for changes in the whole frame's light, as in a fade or when a cloud passes."""
    noise: float = Field(2.0, ge=0.2, le=30)
    """Least width of a colour component, in Lab units. More overlooks faint new things."""
    filters: Literal["gradients", "bank"] = "gradients"
    """Textons from quantised gradients, or from k-means on the paper's 40 responses."""
    textons: int = Field(200, ge=2, le=256)
    """Number of textons for `bank`."""


class Bandwidths(Group):
    """The kernel of one mean-shift segmentation."""

    spatial: float = Field(6.0, ge=1, le=12)
    """hs, in pixels."""
    colour: float = Field(8.0, ge=2, le=40)
    """hr, in colour units."""


class Superpixels(Group):
    """The over-segmentations of the consistency term (section V-C)."""

    fine: bool = True
    """Use superpixels about a third of a supervoxel wide."""
    counts: tuple[Annotated[int, Field(ge=4, le=20_000)], ...] = Field((), max_length=4)
    """Further SLIC maps, by their number of superpixels."""
    mean_shift: tuple[Bandwidths, ...] = Field((), max_length=6)
    """Mean-shift maps, by their bandwidths."""
    quality: float = Field(0.5, ge=0, le=5)
    """θs: how much uneven unaries discount a superpixel (eq. 19)."""


class Energy(Group):
    """The weights of eq. 4 and its minimisation. A weight of 0 turns its term off."""

    colour: float = Field(0.5, ge=0, le=10)
    """θcol (eq. 13). More makes boundaries follow colour."""
    texture: float = Field(0.2, ge=0, le=10)
    """θtex (eq. 13). More makes boundaries follow texture."""
    prior: float = Field(1.2, ge=0, le=10)
    """θlab (eq. 13). More gives steadier outlines that are slower to correct themselves."""
    motion: float = Field(2.0, ge=0, le=10)
    """Weight of a pixel's mismatch with the last frame under its label's motion."""
    consistency: float = Field(0.5, ge=0, le=10)
    """Weight of the superpixel term (eq. 18)."""
    pairwise: float = Field(1.5, ge=0, le=30)
    """θλ (eq. 16). More gives shorter, smoother boundaries."""
    candidates: int = Field(2, ge=2, le=6)
    """The cheapest labels of a pixel that the cut chooses from. More is slower and more exact."""
    diagonals: bool = False
    """Use eight neighbours instead of four."""
    cycles: int = Field(1, ge=1, le=20)
    """Most cycles of expansion; they stop sooner once nothing changes."""
    margin: float = Field(0.3, ge=0, le=1)
    """Drop a candidate that trails by this share of its pixel's pairwise weights. 1 is exact."""


class Merging(Group):
    """How supervoxels are merged into regions.

    The cheapest merge is made first. Its cost is a weighted sum of differences, from `colour` to
    `salience`, times factors whose exponents follow. Raising a difference's weight keeps apart
    regions that differ in that way, and so lets others merge.
    """

    window: int = Field(128, ge=16, le=480)
    """Frames merged at a time, with half as many again as look-ahead. More takes more memory."""
    shortest_life: int = Field(6, ge=0, le=24)
    """τr: a supervoxel that lives fewer frames is merged first (eq. 12)."""
    linking: float = Field(0.35, ge=0, le=1)
    """More gives one id to more regions that look alike and are near, but do not touch."""
    succession: float = Field(3.2, ge=0, le=10)
    """More keeps ids longer on things that move and turn, but gives unlike parts one id."""
    colour: float = Field(2.8, ge=0, le=1000)
    """Weight of the distance between mean RGB colours."""
    hue: float = Field(4.0, ge=0, le=1000)
    """Weight of the distance in Lab's a and b. More parts hues, and lets shades of one merge."""
    histogram: float = Field(220.0, ge=0, le=1000)
    """Weight of the distance between Lab histograms."""
    texture: float = Field(260.0, ge=0, le=1000)
    """Weight of the distance between texton histograms."""
    gradient: float = Field(1.2, ge=0, le=1000)
    """Weight of the edge between the two. More merges the bands of smooth shading sooner."""
    motion: float = Field(90.0, ge=0, le=1000)
    """Weight of the difference in motion while both are in view."""
    salience: float = Field(270.0, ge=0, le=1000)
    """Weight of the difference in how much each moves against the scene."""
    separation: float = Field(3.0, ge=0, le=10)
    """The same difference as a factor. More keeps moving things from the background."""
    drift: float = Field(1.2, ge=0, le=5)
    """More keeps apart two moving things that part or cross."""
    contrast: float = Field(0.02, ge=0, le=0.3)
    """More makes a difference count for more between large regions than between small ones."""
    error: float = Field(0.52, ge=0, le=1)
    """More gives truer mean colours, but cuts large things into bands."""
    gravity: float = Field(0.13, ge=0, le=0.5)
    """More keeps a road or a sky in one piece."""
    border: float = Field(0.34, ge=0, le=0.5)
    """More removes long boundaries first, which gives less outline in all."""
    fringe: float = Field(0.17, ge=0, le=0.5)
    """More removes the slivers that lie along strong edges and double their outline."""
    duration: float = Field(0.16, ge=0, le=1)
    """More merges short-lived regions first, which gives fewer ids."""
    continuity: float = Field(0.22, ge=0, le=0.5)
    """More merges regions that trade pixels over time, which gives less flicker."""
    coarse_regions: float = Field(110.0, ge=1, le=2000)
    """From this many regions down to half as many, the next two replace `error` and `fringe`."""
    coarse_size: float = Field(0.48, ge=0, le=1)
    """More gives regions of even size when few are left. Less keeps details."""
    coarse_border: float = Field(0.3, ge=0, le=1)
    """`border` when few regions are left."""


class Finishing(Group):
    """Smoothing (section IV-E) and edges at full size."""

    smoothing: int = Field(3, ge=0, le=8)
    """Rounds of smoothing in space and time. More gives truer colours, and a little flicker."""
    steadiness: float = Field(6.0, ge=0, le=100)
    """Weight of the last frame's regions. More holds outlines stiller, but they lag."""
    smooth_tolerance: float = Field(60.0, ge=1, le=1000)
    """RGB difference at which a neighbour's vote fades. More is steadier and less exact."""
    least_smoothed: float = Field(0.0008, ge=0, le=0.1)
    """Regions under this share of the frame lose nothing in smoothing."""
    edge_tolerance: float = Field(40.0, ge=1, le=1000)
    """The same for enlarging. More gives smoother outlines that follow less detail."""
    affinity: float = Field(16.0, ge=1, le=1000)
    """RGB difference at which a region's claim on a pixel fades, in footage of usual texture.
    More is steadier, and less true."""
    backward: bool = False
    """Sweep back over each stretch of frames, so that later ones correct earlier ones."""
    least_piece: float = Field(0.0003, ge=0, le=0.01)
    """Pieces under about this share of the frame join a neighbour; striking ones under a third."""


class RegionSettings(Group):
    """The stages' settings."""

    tracking: Tracking = Tracking()
    flow: Flow = Flow()
    diffusion: Diffusion = Diffusion()
    appearance: Appearance = Appearance()
    superpixels: Superpixels = Superpixels()
    energy: Energy = Energy()
    merging: Merging = Merging()
    finishing: Finishing = Finishing()
