"""What the tracker knows of an object, and how it learns that from a mask."""

from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Doubles, Floats, Mask
from segcore._util.sizes import Size
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.anchor import Anchor
from segcore.objects.cues.histograms import (
    COLOURS,
    PLACED_COLOURS,
    colour_bins,
    contrast,
    histogram,
    placed_bins,
    smoothed,
    surroundings,
)
from segcore.objects.cues.pixels import describe
from segcore.objects.cues.shares import Shares
from segcore.objects.cues.window import Box, FrameWindow, bounding_box
from segcore.objects.graph.rivals import NO_RIVALS
from segcore.objects.graph.search import Likeness
from segcore.objects.interface import TrackerPicture

_PIXELS, _MOST_ZOOM = 40_000, 1.5
_MARGIN, _LEAST_MARGIN = 0.23, 20


@dataclass(frozen=True)
class Prompted:
    """What the latest prompted frame showed. Tracking never changes it, so it checks drift."""

    colours: Floats
    """For each bin of `COLOURS`, its `contrast`."""
    supervoxels: Shares
    regions: Shares
    area: float
    anchor: Anchor


@dataclass(frozen=True)
class GraphState:
    """An object in one frame. Maps are on the window's grid; lengths are in the frame's pixels."""

    window: FrameWindow
    belief: Floats
    """How likely each cell is to be the object."""
    extent: Floats
    """1 on the object, and fading where it lately was: a part may come out of hiding there."""
    has_moved: Floats
    """A running mean of the motion cues, which travels with the flow."""
    velocity: Doubles
    course: Doubles
    """A running mean of the velocity, which the object keeps to while it is hidden."""
    area: float
    """It rises at once and falls slowly."""
    colours: Floats
    placed_colours: Floats
    rivals: Floats
    regions: Shares
    prompted: Prompted
    likeness: Likeness
    age: int
    """Frames since it was prompted or found again."""


def start(picture: TrackerPicture, mask: Mask, earlier: GraphState | None = None) -> GraphState:
    """Learn an object from its mask in one frame."""
    if earlier is not None and not mask.any():
        nowhere = np.zeros_like(earlier.belief)
        return replace(earlier, belief=nowhere, extent=nowhere, has_moved=nowhere)
    window = window_round(box := bounding_box(mask), picture.size)
    features, inside = describe(window.crop(picture.rgb)), window.cover(mask)
    around, area = surroundings(inside), float(np.count_nonzero(mask))
    colours = histogram(colour_bins(features), inside, around, COLOURS)
    supervoxels, regions = (
        Shares.in_frame(labels, mask).lenient(FrameRegions(labels))
        for labels in (picture.finest_labels, picture.regions)
    )
    anchor = Anchor(window, features, inside, box)
    return GraphState(
        window=window,
        belief=inside,
        extent=inside,
        has_moved=np.zeros_like(inside),
        velocity=np.zeros(2) if earlier is None else earlier.velocity,
        course=np.zeros(2) if earlier is None else earlier.course,
        area=area,
        colours=colours,
        placed_colours=histogram(placed_bins(features, inside), inside, around, PLACED_COLOURS),
        rivals=NO_RIVALS if earlier is None else earlier.rivals,
        regions=regions,
        prompted=Prompted(contrast(smoothed(colours), 1e-4), supervoxels, regions, area, anchor),
        likeness=Likeness.of(picture, mask),
        age=0,
    )


def window_round(box: Box, frame: Size) -> FrameWindow:
    margin = max(_MARGIN * np.sqrt(box[2] * box[3]), _LEAST_MARGIN)
    return FrameWindow.around(box, margin, frame, _PIXELS, _MOST_ZOOM)
