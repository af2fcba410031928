"""Carry an object from each frame to the next, inside a window that follows it.

Several cues give each pixel a score from about -1 to 1. Their weighted sum is pooled over
supervoxels and within edges, and what then scores above 0 is the object. The weights and rates
were chosen on the clips of the objects' benchmark.
"""

from dataclasses import replace

import cv2
import numpy as np

from segcore._util.arrays import Doubles, Floats, Mask
from segcore._util.sizes import Size
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.histograms import (
    COLOURS,
    PLACED_COLOURS,
    blended,
    colour_bins,
    contrast,
    histogram,
    log_ratio,
    placed_bins,
    smoothed,
    surroundings,
)
from segcore.objects.cues.motion import WindowMotion, best_shift
from segcore.objects.cues.pixels import (
    blurred,
    describe,
    distance_to,
    pieces_at,
    snapped_mask,
    weighed,
)
from segcore.objects.cues.shares import per_pixel, pooled
from segcore.objects.cues.window import Box, FrameWindow, bounding_box
from segcore.objects.graph import rivals
from segcore.objects.graph.state import GraphState, start, window_round
from segcore.objects.interface import TrackerPicture

_BIAS = -0.4
_OWN_RATE, _AROUND_RATE, _REGION_RATE = 0.03, 0.13, 0.2
_IN_SIGHT = 0.67  # The share of its usual area down to which an object counts as whole.
_SURVEY = 8  # Frames between two looks at the whole frame.


def advance(
    state: GraphState, last: TrackerPicture, picture: TrackerPicture
) -> tuple[Mask, GraphState]:
    """The object in the next picture."""
    mask = np.zeros(picture.rgb.shape[:2], bool)
    if (state.extent > 0.5).any():
        mask, state = _Step(state, last, picture).finish()
    area = np.count_nonzero(mask)
    if area < 0.1 * min(state.area, state.prompted.area):
        if (found := state.likeness.find(picture)) is not None:
            fresh = start(picture, found)
            colours = blended(state.colours, fresh.colours, _OWN_RATE, _AROUND_RATE)
            prompted, likeness = state.prompted, state.likeness
            return found, replace(fresh, colours=colours, prompted=prompted, likeness=likeness)
    elif area > _IN_SIGHT * state.area and state.age % _SURVEY == 0:
        state = replace(state, likeness=state.likeness.updated(picture, mask))
    return mask, state


class _Step:
    """The state of the last frame, brought onto a window of the next."""

    def __init__(self, state: GraphState, last: TrackerPicture, picture: TrackerPicture) -> None:
        self._state, self._picture = state, picture
        # While much of the object is hidden, the rest says little of its motion or its colours.
        seen = np.count_nonzero(state.belief > 0.5) / state.window.scale**2
        self._sight = sight = float(min(seen / (_IN_SIGHT * state.area + 1), 1) ** 2)
        shift = state.velocity
        if sight > 0.5:
            doubt = 0.35 if state.age else 0.05
            shift = best_shift(last.rgb, picture.rgb, state.window, state.belief, shift, doubt)
        self._box = box = state.window.in_frame(bounding_box(state.extent > 0.5))
        before, window = _windows(box, shift, picture.size)
        self._window, self._size = window, float(np.sqrt(state.area) * window.scale + 3)

        self._features = describe(window.crop(picture.rgb))
        self._bins = colour_bins(self._features)
        self._supervoxels = FrameRegions(window.ids(picture.finest_labels, picture.size))
        self._regions = FrameRegions(window.ids(picture.regions, picture.size))
        self._motion = motion = WindowMotion(self._features, describe(before.crop(last.rgb)))
        belief, extent, has_moved = (
            before.taken_from(state.window, values, cv2.BORDER_CONSTANT)
            for values in (state.belief, state.extent, state.has_moved)
        )
        self._carried = carried = motion.carry(belief)
        self._has_moved = motion.carry(has_moved) * motion.trust**0.3
        self._alike, self._own_flow = motion.evidence(carried, surroundings(carried))
        self._colour = log_ratio(smoothed(state.colours), 2e-5).take(self._bins)

        moved = np.array([window.left - before.left, window.top - before.top])
        measured = moved - motion.mean_flow(carried * motion.trust) / window.scale
        self._velocity = sight * measured + (1 - sight) * state.course
        on_grid = (self._velocity - moved) * window.scale
        self._paces = rivals.relative_bins(motion.flow, -on_grid, self._size)
        going = cv2.warpAffine(extent, np.column_stack([np.eye(2), on_grid]), extent.shape[::-1])
        if sight < 0.1:  # The longer it hides, the further from its course it may come out.
            going = cv2.dilate(going, np.ones((5, 5), np.uint8))
        self._extent = np.asarray(going * (0.96 - 0.04 * sight), np.float32)
        self._beyond = distance_to(np.maximum(self._extent, carried) > 0.5) / self._size

    def finish(self) -> tuple[Mask, GraphState]:
        # Regions that stand in for supervoxels are too large to pool over.
        cells = None if self._picture.supervoxels is None else self._supervoxels
        scores = pooled(weighed(_BIAS, self._cues()), self._features, cells)
        found = pieces_at(scores > 0, self._beyond < 0.07)
        scores[(scores > 0) & ~found] = -3
        mask = snapped_mask(scores, self._window, self._picture.rgb)
        belief = np.reciprocal(1 + np.exp(-1.5 * scores))
        return mask, self._learned(belief, found, int(np.count_nonzero(mask)))

    def _cues(self) -> list[tuple[float, Floats]]:
        state, prompted, motion = self._state, self._state.prompted, self._motion
        supervoxels, regions, shape = self._supervoxels, self._regions, self._bins.shape
        signed, size = 2 * self._carried - 1, self._size
        placed = contrast(smoothed(state.placed_colours, 0.22), 2e-5)
        return [
            # Where the flow puts the object.
            (0.6, signed * motion.trust),
            (0.3, motion.votes(signed)),
            (0.4, np.tanh(distance_to(signed <= 0) / (0.1 * size))),
            (-0.45, np.tanh(distance_to(signed > 0) / (0.3 * size))),
            (-0.65, np.tanh(self._beyond / 0.3)),
            (3.0, prompted.anchor.cue(self._window, self._features, self._box)),
            # What it looks like.
            (0.9, self._colour),
            (0.5, prompted.colours.take(self._bins)),
            (0.45, placed.take(placed_bins(self._features, self._carried))),
            # How it moves.
            (0.75, self._alike),
            (1.1, self._own_flow),
            (0.25, self._has_moved),
            (-4.0, rivals.rivalry(state.rivals, self._paces)),
            # What it was made of.
            (0.8, per_pixel(supervoxels, prompted.supervoxels.at(supervoxels), shape)),
            (0.55, per_pixel(regions, prompted.regions.at(regions), shape)),
            (0.5, per_pixel(regions, state.regions.at(regions), shape)),
        ]

    def _learned(self, belief: Floats, found: Mask, area: int) -> GraphState:
        state, sight = self._state, self._sight
        has_moved = weighed(0, [(0.5, self._has_moved), (0.25, self._alike + self._own_flow)])
        state = replace(
            state,
            window=self._window,
            belief=belief,
            extent=np.maximum(self._extent, found),
            has_moved=has_moved,
            velocity=self._velocity,
            course=state.course + max(0.15, 1 / (state.age + 1)) * (self._velocity - state.course),
            area=state.area + (area - state.area) * (0.5 if area > state.area else 0.05),
            regions=state.regions.updated(self._regions, belief, _REGION_RATE),
            age=state.age + 1,
        )
        if not found.any():
            return state
        inside, away = belief * found, distance_to(found)
        # What moves with the object may be a part that was missed, so it is not learned as outside.
        still = np.clip(1 - 1.7 * blurred(has_moved, 1.5), 0.02, 1)
        around = surroundings(found.astype(np.float32), away) * (1 - belief) * still
        colours = histogram(self._bins, inside, around, COLOURS)
        placed = histogram(placed_bins(self._features, inside), inside, around, PLACED_COLOURS)
        others = (self._colour > 0.2) & (self._own_flow > 0.3) & (away > 0.05 * self._size + 2)
        own = _OWN_RATE * sight
        return replace(
            state,
            colours=blended(state.colours, colours, own, _AROUND_RATE),
            placed_colours=blended(state.placed_colours, placed, own, _AROUND_RATE * sight),
            rivals=rivals.updated(state.rivals, self._paces, inside, others.astype(np.float32)),
        )


def _windows(box: Box, shift: Doubles, frame: Size) -> tuple[FrameWindow, FrameWindow]:
    """Windows of one size, on a box before and after it has moved."""
    low, high = np.array(box[:2]), np.add(box[:2], box[2:])
    # More of an object may be coming in over the frame's edge, so the window stays on that.
    entering = np.where(shift > 0, low < 4, high > np.array(frame) - 4)
    low, high = low + np.minimum(shift, 0) * entering, high + np.maximum(shift, 0) * entering
    left, top, width, height = (round(value) for value in (*low, *(high - low)))
    before = window_round((left, top, width, height), frame)
    return before, before.moved(shift * ~entering, frame)
