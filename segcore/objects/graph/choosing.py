"""Finding an object in one frame without a model."""

import cv2
import numpy as np
from scipy.special import softmax

from segcore._util.arrays import Floats, Ints, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.histograms import (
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
from segcore.objects.cues.motion import WindowMotion
from segcore.objects.cues.pixels import describe, distance_to, edge_strength, snapped_mask, weighed
from segcore.objects.cues.shares import Shares, per_pixel, pooled
from segcore.objects.cues.window import FrameWindow, bounding_box, filled
from segcore.objects.graph.barrier import barrier
from segcore.objects.interface import PromptScene
from segcore.objects.prompts import BoxPrompt, ClickPrompt

_PIXELS = 50_000
_TRIALS = 7
_OUTSIDE = np.float32(-3)


def from_box(scene: PromptScene, box: BoxPrompt) -> Mask:
    """A thing that moves stands out even against long odds, but one that is still does not.

    So several odds are tried, and their results vote by how well they fit the box.
    """
    inside = filled((box.left, box.top, box.width, box.height), scene.size)
    marked = _Marked(scene, inside, slack=0)
    held = np.clip(3 * marked.shares(scene.coarser()) - 2, -1, 1)
    # A small box holds little evidence, and mostly the thing. A large one holds much else.
    large = float(np.tanh(20 * inside.mean()))
    prior = weighed(0, [(0.3, marked.depth), (0.9 * large, held)])
    odds = np.linspace(-0.5 - 3.1 * large, 0.2, _TRIALS, dtype=np.float32)
    trials = np.stack([marked.scores(prior + each, 1) for each in odds])
    weights = softmax([marked.fit(scores > 0) for scores in trials]).astype(np.float32)
    found = marked.mask(3 * np.tensordot(weights, np.tanh(2 * trials), 1)) & inside
    return found if found.any() else inside


def from_rough(scene: PromptScene, rough: Mask) -> Mask:
    marked = _Marked(scene, rough, slack=0.15)
    fine, coarse = (np.tanh(3 * marked.shares(ids)) for ids in (scene.regions, scene.coarser()))
    prior = weighed(-1.6, [(1.8, marked.depth), (0.9, fine), (0.3, coarse)])
    found = marked.mask(marked.scores(prior, 0.7))
    return found if found.any() else rough


def from_clicks(scene: PromptScene, clicks: tuple[ClickPrompt, ...]) -> Mask:
    """The regions under the clicks that add."""
    ids = [scene.regions[click.y, click.x] for click in clicks if click.add]
    return np.isin(scene.regions, ids)


class _Marked:
    """Pixels that hold an object, but for `slack` times their size, seen in a window round them."""

    def __init__(self, scene: PromptScene, mask: Mask, slack: float) -> None:
        self._scene, self._mask = scene, mask
        size = float(np.sqrt(np.count_nonzero(mask)))
        margin = max(0.3 * size, 16)
        self._window = window = FrameWindow.around(
            bounding_box(mask), margin, scene.size, _PIXELS, 1.5
        )
        self._features = features = describe(window.crop(scene.rgb))
        cover = window.cover(mask)
        inside = cover > min(0.5, cover.max() - 1e-3)
        depth = (distance_to(~inside) - distance_to(inside)) / (size * window.scale + 1)
        self.depth: Floats = np.tanh(depth / 0.15)
        """From -1 far outside the marked pixels to 1 deep inside."""
        self._outside = outside = depth <= -slack
        _, top, _, height = bounding_box(inside)
        if not slack and min(outside.shape) > 8:
            # Where a box lies on the frame's side, its upper corner must stand for what is beyond.
            outside[top : top + height // 3, [0, -1]] = True
        walls = barrier(features, outside)
        self._enclosed = np.tanh(walls / float(np.quantile(walls[~outside], 0.75) + 1))
        self._held = np.clip(3 * self.shares(scene.regions) - 2, -1, 1)
        self._first_guess = cover * self._enclosed**2 * (0.6 + 0.4 * self._held)
        self._moves = self._motion_cue(self._first_guess)
        self._bins, self._places = colour_bins(features), placed_bins(features, cover)
        self._edges = edge_strength(features, ~outside)

    def shares(self, labels: Ints) -> Floats:
        """For each cell, how far its region is marked, from -1 to 1."""
        regions = FrameRegions(self._window.ids(labels, self._scene.size))
        return per_pixel(regions, Shares.in_frame(labels, self._mask).at(regions), self.depth.shape)

    def scores(self, prior: Floats, weight: float) -> Floats:
        """Above 0 for what differs from its surroundings, given log odds and the picture's say."""
        outside, bins, places, inside = self._outside, self._bins, self._places, self._first_guess
        steady = [(1.25, self._enclosed), (1.0, self._moves)]
        for doubt in (0, 0.5, 0.5):  # At first, nothing that is marked counts as surroundings.
            around = surroundings(inside) * np.where(outside, 1, np.float32(doubt))
            colours = smoothed(histogram(bins, inside, around, COLOURS))
            placed = smoothed(histogram(places, inside, around, PLACED_COLOURS), 0.25)
            looks = log_ratio(colours, 2e-5).take(bins), contrast(placed, 2e-5).take(places)
            total = prior + weight * weighed(0, [*steady, (1.3, looks[0]), (0.55, looks[1])])
            scores = pooled(np.where(outside, _OUTSIDE, total), self._features)
            scores[outside] = _OUTSIDE
            inside = ~outside / (1 + np.exp(-1.5 * scores))
        return np.where(_without_specks(scores > 0), scores, -np.abs(scores))

    def fit(self, found: Mask) -> float:
        """Log odds that some cells are the thing round which the box was drawn."""
        if not found.any():
            return -100
        _, _, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
        _, _, width, height, _ = stats[1 + stats[1:, cv2.CC_STAT_AREA].argmax()]
        area, box = np.count_nonzero(found), np.count_nonzero(~self._outside)
        rim = found & (distance_to(~np.pad(found, 1))[1:-1, 1:-1] < 1.5)
        terms = [
            (4.0, width * height / box),  # It is one piece that reaches every side,
            (1.2, np.log(width * height / box)),  # and not just a small part that moves.
            (-9.0, (area / box - 0.55) ** 2),
            (5.0, self._edges[rim].mean()),
            (-2.5, np.log(np.count_nonzero(rim) / np.sqrt(area))),
            (3.0, self._moves[found].mean()),
            (7.0, self._held[found].mean()),
        ]
        return float(sum(weight * value for weight, value in terms))

    def mask(self, scores: Floats) -> Mask:
        return snapped_mask(scores, self._window, self._scene.rgb)

    def _motion_cue(self, inside: Floats) -> Floats:
        if not (self._scene.neighbours() and self._outside.any()):
            return np.zeros_like(inside)
        around = surroundings(inside) * self._outside
        others = (describe(self._window.crop(other)) for other in self._scene.neighbours())
        motions = (WindowMotion(self._features, other, fine=True) for other in others)
        alike, own_flow = np.mean([motion.evidence(inside, around) for motion in motions], axis=0)
        # Where the surroundings have a flow of their own too, as water has, it says less.
        calm = float(np.clip(1 - 4 * own_flow[self._outside].mean(), 0, 1))
        cues = [(1.6, alike), (0.55 + 0.9 * calm, own_flow), (0.7, np.minimum(own_flow, 0.15))]
        return weighed(0, cues)


def _without_specks(mask: Mask) -> Mask:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = np.asarray(stats[:, cv2.CC_STAT_AREA])
    return np.asarray(mask & (areas >= 0.1 * areas[1:].max(initial=0))[np.asarray(pieces, int)])
