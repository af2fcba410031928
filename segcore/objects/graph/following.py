"""Carry an object from each frame to the next, inside a window that follows it.

Several cues give each pixel a score from about -1 to 1. Their weighted sum is pooled over
supervoxels and within edges, and what then scores above 0 is the object.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Doubles, Floats, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.graph.search import Likeness
from segcore.objects.histograms import (
    COLOURS,
    PLACED_COLOURS,
    colour_bins,
    contrast,
    histogram,
    log_ratio,
    placed_bins,
    smoothed,
    surroundings,
)
from segcore.objects.interface import Picture
from segcore.objects.motion import Motion, best_shift
from segcore.objects.pixels import EdgeFilter, blurred, describe, distance_to, outline, pieces_at
from segcore.objects.shares import Shares, label_means, painted
from segcore.objects.window import Box, Window, bounding_box

WEIGHTS = {
    "bias": -0.4,
    "carried": 0.6,
    "votes": 0.3,
    "depth": 0.4,
    "distance": 0.45,
    "extent": 0.65,
    "colour": 0.9,
    "prompted_colour": 0.5,
    "placed_colour": 0.45,
    "motion": 0.75,
    "own_flow": 1.1,
    "has_moved": 0.25,
    "supervoxel": 0.8,
    "region": 0.5,
    "prompted_region": 0.55,
}
P = {
    "px": 40000,
    "margin": 0.23,
    "zoom": 1.5,
    "rate": 0.03,
    "brate": 0.13,
    "lrate": 0.03,
    "lbrate": 0.13,
    "gain": 1.5,
    "edec": 0.08,
    "eocc": 0.5,
    "sight": 0.67,
    "match": 1,
    "pen": 0.3,
    "tw": 1,
    "dsz": 0.3,
    "con": 0.07,
    "mb": 1.7,
    "mr": 0.5,
    "adec": 0.05,
    "rr": 0.2,
    "s0": 0.15,
    "s1": 0.7,
    "s2": 1.25,
    "s3": 0.45,
    "s4": 0.8,
    "s5": 0.45,
}
_SURVEY = 8  # Frames between two looks at the whole frame.


@dataclass(frozen=True)
class Prompted:
    """What the latest prompted frame showed. Tracking never changes it, so it checks drift."""

    colours: Floats
    """For each bin of `COLOURS`, its `contrast`."""
    supervoxels: Shares
    regions: Shares
    area: float


@dataclass(frozen=True)
class GraphState:
    """An object in one frame. Maps are on the window's grid; lengths are in the frame's pixels."""

    window: Window
    belief: Floats
    """How likely each cell is to be the object."""
    extent: Floats
    """1 on the object, and fading where it lately was: a part may come out of hiding there."""
    has_moved: Floats
    """A running mean of the motion cues, which travels with the flow."""
    velocity: Doubles
    area: float
    """It rises at once and falls slowly."""
    colours: Floats
    placed_colours: Floats
    regions: Shares
    prompted: Prompted
    likeness: Likeness
    age: int


def start(picture: Picture, mask: Mask, earlier: GraphState | None = None) -> GraphState:
    """Learn an object from its mask in one frame."""
    if earlier is not None and not mask.any():
        nowhere = np.zeros_like(earlier.belief)
        return replace(earlier, belief=nowhere, extent=nowhere, has_moved=nowhere)
    window = _window_round(bounding_box(mask), picture)
    features, inside = describe(window.crop(picture.rgb)), window.cover(mask)
    around = surroundings(inside)
    colours = histogram(colour_bins(features), inside, around, COLOURS)
    supervoxels = Shares.in_frame(picture.finest_labels, mask)
    regions = Shares.in_frame(picture.regions, mask)
    area = float(mask.sum())
    return GraphState(
        window=window,
        belief=inside,
        extent=inside,
        has_moved=np.zeros_like(inside),
        velocity=np.zeros(2) if earlier is None else earlier.velocity,
        area=area,
        colours=colours,
        placed_colours=histogram(placed_bins(features, inside), inside, around, PLACED_COLOURS),
        regions=regions,
        prompted=Prompted(contrast(smoothed(colours), 1e-4), supervoxels, regions, area),
        likeness=Likeness.of(picture, mask),
        age=0,
    )


def advance(state: GraphState, last: Picture, picture: Picture) -> tuple[Mask, GraphState]:
    """The object in the next picture."""
    mask = np.zeros(picture.rgb.shape[:2], bool)
    if (state.extent > 0.5).any():
        mask, state = _step(state, last, picture)
    area = np.count_nonzero(mask)
    if area < 0.1 * min(state.area, state.prompted.area):
        if (found := state.likeness.find(picture)) is not None:
            return found, _found_again(state, picture, found)
    elif area > 0.7 * state.area and state.age % _SURVEY == 0:
        state = replace(state, likeness=state.likeness.updated(picture, mask))
    return mask, state


def pooled(scores: Floats, features: Floats, supervoxels: FrameRegions | None = None) -> Floats:
    """Log odds in which each pixel has heard its neighbours of like colour, and its supervoxel."""
    votes, edges = np.tanh(scores / 2), EdgeFilter(features)
    wide = edges(edges(votes, 0.92, 2), 0.92, 2)
    shared = wide
    if supervoxels is not None:
        shared = painted(supervoxels, label_means(supervoxels, votes), votes.shape)
    near = P["s0"] * votes + P["s1"] * edges(votes, 0.8) + P["s4"] * blurred(votes, 1.2)
    return np.asarray(near + P["s2"] * wide + P["s3"] * shared + P["s5"] * blurred(votes, 4))


def _step(state: GraphState, last: Picture, picture: Picture) -> tuple[Mask, GraphState]:
    before = _window_round(state.window.in_frame(bounding_box(state.extent > 0.5)), picture)
    # While much of the object is hidden, what is left of it says little of its motion or colours.
    sight = (
        min(float((state.belief > 0.5).sum()) / state.window.scale**2 / state.area / P["sight"], 1)
        ** 2
    )
    shift = state.velocity
    if sight > 0.5 and P["match"]:
        shift = best_shift(
            last.rgb, picture.rgb, state.window, state.belief, shift, P["pen"] * (state.age > 0)
        )
    window = before.moved(*shift, picture.size)
    moved = np.array([window.left - before.left, window.top - before.top])
    features = describe(window.crop(picture.rgb))
    motion = Motion(features, describe(before.crop(last.rgb)))
    belief, extent, has_moved = (
        before.taken_from(state.window, values, cv2.BORDER_CONSTANT)
        for values in (state.belief, state.extent, state.has_moved)
    )
    carried = motion.carry(belief)
    has_moved = motion.carry(has_moved) * motion.trust**0.3
    measured = moved - motion.mean_flow(carried * motion.trust ** P["tw"]) / window.scale
    velocity = state.velocity + sight * (measured - state.velocity)
    extent = _shifted(extent, (velocity - moved) * window.scale) * np.float32(
        1 - P["edec"] * (P["eocc"] + (1 - P["eocc"]) * sight)
    )
    supervoxels, regions = (
        FrameRegions(window.ids(labels, picture.size))
        for labels in (picture.finest_labels, picture.regions)
    )

    size = np.float32(np.sqrt(state.area) * window.scale + 3)
    beyond = distance_to(np.maximum(extent, carried) > 0.5) / size
    bins, signed = colour_bins(features), 2 * carried - 1
    placed = contrast(smoothed(state.placed_colours, 0.22), 2e-5)
    alike, own_flow = motion.evidence(carried, surroundings(carried))
    cues = {
        "bias": np.float32(1),
        "carried": signed * motion.trust,
        "votes": motion.votes(signed),
        "depth": np.tanh(distance_to(carried <= 0.5) * (10 / size)),
        "distance": -np.tanh(distance_to(carried > 0.5) / (P["dsz"] * size)),
        "extent": -np.tanh(beyond / P["dsz"]),
        "colour": log_ratio(smoothed(state.colours), 2e-5).take(bins),
        "prompted_colour": state.prompted.colours.take(bins),
        "placed_colour": placed.take(placed_bins(features, carried)),
        "motion": alike,
        "own_flow": own_flow,
        "has_moved": has_moved,
        "supervoxel": painted(supervoxels, state.prompted.supervoxels.at(supervoxels), bins.shape),
        "region": painted(regions, state.regions.at(regions), bins.shape),
        "prompted_region": painted(regions, state.prompted.regions.at(regions), bins.shape),
    }
    total = np.zeros_like(carried)
    for name, cue in cues.items():
        total += WEIGHTS[name] * cue
    scores = pooled(total, features, supervoxels)
    found = pieces_at(scores > 0, beyond < P["con"])
    scores[(scores > 0) & ~found] = -3
    mask = outline(scores, window, picture.rgb)

    belief = 1 / (1 + np.exp(-P["gain"] * scores))
    has_moved += P["mr"] * ((alike + own_flow) / 2 - has_moved)
    area = np.count_nonzero(mask)
    state = replace(
        state,
        window=window,
        belief=belief,
        extent=np.maximum(extent, found),
        has_moved=has_moved,
        velocity=velocity,
        area=state.area + (area - state.area) * (0.5 if area > state.area else P["adec"]),
        regions=state.regions.updated(regions, belief, P["rr"]),
        age=state.age + 1,
    )
    if not found.any():
        return mask, state
    inside = belief * found
    # What moves with the object may be a part that was missed, and must not be learned as not it.
    still = np.clip(1 - P["mb"] * blurred(has_moved, 1.5), 0.02, 1)
    around = surroundings(found.astype(np.float32)) * (1 - belief) * still
    colours = histogram(bins, inside, around, COLOURS)
    placed_colours = histogram(placed_bins(features, inside), inside, around, PLACED_COLOURS)
    return mask, replace(
        state,
        colours=_blended(state.colours, colours, P["rate"] * sight, P["brate"]),
        placed_colours=_blended(
            state.placed_colours, placed_colours, P["lrate"] * sight, P["lbrate"] * sight
        ),
    )


def _found_again(state: GraphState, picture: Picture, mask: Mask) -> GraphState:
    fresh = start(picture, mask)
    colours = (state.colours + fresh.colours) / 2
    return replace(fresh, colours=colours, prompted=state.prompted, likeness=state.likeness)


def _window_round(box: Box, picture: Picture) -> Window:
    margin = max(P["margin"] * np.sqrt(box[2] * box[3]), 20)
    return Window.around(box, margin, picture.size, P["px"], P["zoom"])


def _shifted(values: Floats, shift: Doubles) -> Floats:
    moved = cv2.warpAffine(values, np.column_stack([np.eye(2), shift]), values.shape[::-1])
    return np.asarray(moved, np.float32)


def _blended(old: Floats, new: Floats, *sides: float) -> Floats:
    """The object's side changes slowly, and its surroundings' side quickly."""
    rates = np.tile(np.array(sides, np.float32), old.shape[-2]).reshape(-1, 2)
    blend = old + rates * (new - old)
    blend[blend < 1e-12] = 0  # Arithmetic on denormal numbers is many times slower.
    return blend
