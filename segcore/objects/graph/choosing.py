"""Finding an object in one frame without a model."""

import cv2
import numpy as np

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
from segcore.objects.cues.motion import Motion
from segcore.objects.cues.pixels import describe, distance_to, outline, weighed
from segcore.objects.cues.shares import Shares, painted, pooled
from segcore.objects.cues.window import Window, bounding_box, filled
from segcore.objects.graph.barrier import barrier
from segcore.objects.interface import Scene
from segcore.objects.prompts import BoxPrompt, ClickPrompt

_PIXELS = 50_000
_OUTSIDE = np.float32(-3)


def from_box(scene: Scene, box: BoxPrompt) -> Mask:
    inside = filled((box.left, box.top, box.width, box.height), scene.size)
    marked = _Marked(scene, inside, slack=0)
    # A small box holds little evidence, and mostly the thing. A large one holds much else.
    large = float(np.tanh(20 * inside.mean()))
    held = np.clip(3 * marked.shares(scene.coarser()) - 2, -1, 1)
    prior = weighed(0.2 - 3.2 * large, [(0.3, marked.depth), (0.9 * large, held)])
    found = marked.chosen(prior, 1) & inside
    return found if found.any() else inside


def from_rough(scene: Scene, rough: Mask) -> Mask:
    marked = _Marked(scene, rough, slack=0.15)
    fine, coarse = (np.tanh(3 * marked.shares(ids)) for ids in (scene.regions, scene.coarser()))
    found = marked.chosen(weighed(-1.6, [(1.8, marked.depth), (0.9, fine), (0.3, coarse)]), 0.7)
    return found if found.any() else rough


def from_clicks(scene: Scene, clicks: tuple[ClickPrompt, ...]) -> Mask:
    """The regions under the clicks that add."""
    ids = [scene.regions[click.y, click.x] for click in clicks if click.add]
    return np.isin(scene.regions, ids)


class _Marked:
    """Pixels that hold an object, but for `slack` times their size, seen in a window round them."""

    def __init__(self, scene: Scene, mask: Mask, slack: float) -> None:
        self._scene, self._mask = scene, mask
        size = float(np.sqrt(np.count_nonzero(mask)))
        margin = max(0.3 * size, 16)
        self._window = window = Window.around(bounding_box(mask), margin, scene.size, _PIXELS, 1.5)
        self._features, self._cover = describe(window.crop(scene.rgb)), window.cover(mask)
        inside = self._cover > 0.5
        depth = (distance_to(~inside) - distance_to(inside)) / (size * window.scale + 1)
        self._outside = depth <= -slack
        self.depth: Floats = np.tanh(depth / 0.15)
        """From -1 far outside the marked pixels to 1 deep inside."""

    def shares(self, labels: Ints) -> Floats:
        """For each cell, how far its region is marked, from -1 to 1."""
        regions = FrameRegions(self._window.ids(labels, self._scene.size))
        return painted(regions, Shares.in_frame(labels, self._mask).at(regions), self.depth.shape)

    def chosen(self, prior: Floats, weight: float) -> Mask:
        """What differs from its surroundings, given log odds and a weight for the picture's say."""
        features, outside = self._features, self._outside
        if outside.all():
            return self._mask
        walls = barrier(features, outside)
        enclosed = np.tanh(walls / float(np.quantile(walls[~outside], 0.75) + 1))
        held = np.clip(3 * self.shares(self._scene.regions) - 2, -1, 1)
        inside = self._cover * enclosed**2 * (0.6 + 0.4 * held)
        steady = [(1.25, enclosed), *self._motion_cues(inside)]
        bins, places = colour_bins(features), placed_bins(features, self._cover)
        for doubt in (0, 0.5, 0.5):  # At first, nothing that is marked counts as surroundings.
            around = surroundings(inside) * np.where(outside, 1, np.float32(doubt))
            colours = smoothed(histogram(bins, inside, around, COLOURS))
            placed = smoothed(histogram(places, inside, around, PLACED_COLOURS), 0.25)
            looks = log_ratio(colours, 2e-5).take(bins), contrast(placed, 2e-5).take(places)
            total = prior + weight * weighed(0, [*steady, (1.3, looks[0]), (0.55, looks[1])])
            scores = np.where(
                outside, _OUTSIDE, pooled(np.where(outside, _OUTSIDE, total), features)
            )
            inside = ~outside / (1 + np.exp(-1.5 * scores))
        scores = np.where(_without_specks(scores > 0), scores, -np.abs(scores))
        return outline(scores, self._window, self._scene.rgb)

    def _motion_cues(self, inside: Floats) -> list[tuple[float, Floats]]:
        if not (self._scene.neighbours() and self._outside.any()):
            return []
        around = surroundings(inside) * self._outside
        others = (describe(self._window.crop(other)) for other in self._scene.neighbours())
        motions = (Motion(self._features, other, fine=True) for other in others)
        alike, own_flow = np.mean([motion.evidence(inside, around) for motion in motions], axis=0)
        # Where the surroundings have a flow of their own too, as water has, it says less.
        calm = float(np.clip(1 - 4 * own_flow[self._outside].mean(), 0, 1))
        return [(1.6, alike), (0.55 + 0.9 * calm, own_flow), (0.7, np.minimum(own_flow, 0.15))]


def _without_specks(mask: Mask) -> Mask:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = np.asarray(stats[:, cv2.CC_STAT_AREA])
    return np.asarray(mask & (areas >= 0.1 * areas[1:].max(initial=0))[np.asarray(pieces, int)])
