"""What the picture round a click says about the mistake that it points at."""

import numpy as np

from segcore._util.arrays import Floats, Mask
from segcore.objects.cues.histograms import (
    COLOURS,
    colour_bins,
    contrast,
    histogram,
    log_ratio,
    smoothed,
    surroundings,
)
from segcore.objects.cues.motion import WindowMotion
from segcore.objects.cues.pixels import Geodesic, describe, distance_to, edge_strength, weighed
from segcore.objects.cues.window import FrameWindow
from segcore.objects.interface import PromptScene
from segcore.objects.prompts import ClickPrompt

_PIXELS = 32_000


class Vicinity:
    """A window round a click that contradicts a mask. Maps and lengths are on its grid."""

    def __init__(self, scene: PromptScene, mask: Mask, click: ClickPrompt) -> None:
        gap = float(min(distance_to(mask == click.add)[click.y, click.x], max(scene.size)))
        own_size = max(float(np.sqrt(np.count_nonzero(mask))), 0.1 * max(scene.size))
        size = max(own_size, 2 * gap)
        margin = min(4 * gap + 0.4 * size, 1.1 * size)
        window = FrameWindow.around((click.x, click.y, 1, 1), margin, scene.size, _PIXELS, 1.5)
        self.window, self.size = window, size * window.scale
        self.object_area = (own_size * window.scale) ** 2
        self.features = features = describe(window.crop(scene.rgb))
        row = int((click.y + 0.5 - window.top) * window.rows / window.height)
        column = int((click.x + 0.5 - window.left) * window.columns / window.width)
        self.cell = row, column
        rows, columns = np.ogrid[: window.rows, : window.columns]
        self.away: Floats = np.hypot(rows - row, columns - column).astype(np.float32)
        """The distance from the click."""
        inside = window.cover(mask)
        self.open: Mask = ((inside > 0.5) != click.add) | (self.away == 0)
        """The cells that it could change: those on its own side of the mask's outline."""
        self.depth = distance_to(~self.open)
        self.gap = float(min(self.depth[self.cell], self.size))
        """From the click to the outline."""

        self.geodesic = Geodesic(features, self.open)
        self.from_click = self.geodesic(self.away < 1.5)
        # A mistake usually begins at the outline, as a missing hand does at the wrist.
        detour = self.from_click + self.geodesic(self.open & (self.depth < 1.5))
        self.path: Mask = (detour <= 1.0001 * detour.min()) & self.open
        """The cells on the smoothest way from the click to the outline."""
        self.off_path = distance_to(self.path)

        bins, reach = colour_bins(features), self.gap + 1
        far = np.expm1(-((self.depth / (2 * reach)) ** 2))
        rest = self.open * far * np.expm1(-((self.away / (3 * reach)) ** 2))
        near = np.exp(-((self.away / (0.7 * reach)) ** 2) - self.from_click / 40) * self.open
        along = near / near.sum() + self.path / np.float32(self.path.sum())
        self.like_click, self.like_path = (
            log_ratio(smoothed(smoothed(histogram(bins, own, rest, COLOURS))), 1e-4).take(bins)
            for own in (near, along)
        )
        """Above 0 for colours that are rare further off."""
        border = (self.open & (self.away > 0.75 * margin * window.scale)).astype(np.float32)
        usual = smoothed(histogram(bins, border, border, COLOURS))[..., 0].ravel()
        self.unusual: Floats = np.reciprocal(1 + usual * np.float32(1000)).take(bins)
        """From 0 to 1, for colours that the window's border lacks."""
        across = histogram(bins, (~self.open).astype(np.float32), rest, COLOURS)
        self.looks = contrast(smoothed(across), 1e-4).take(bins)
        """From -1 to 1: whether a cell has a colour of the side that the click asks for."""
        self.moves: Floats = np.zeros_like(inside)
        """The same for its motion."""
        for other in (others := scene.neighbours()):
            motion = WindowMotion(features, describe(window.crop(other)))
            alike, own_flow = motion.evidence(inside, surroundings(inside))
            share = np.float32((1 if click.add else -1) / len(others))
            self.moves += share * weighed(0, [(0.4, alike), (0.6, own_flow)])

        self.edges = edge_strength(features, self.open)
