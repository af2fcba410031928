"""The part of a frame that a click adds to a mask, or removes from it.

Taking too little costs the user another click, but taking too much spoils many frames. So the
part is cautious, and grows to a whole region only if the click is in the middle of that.
"""

import cv2
import numpy as np

from segcore._util.arrays import Mask
from segcore.objects.cues.histograms import COLOURS, colour_bins, histogram, log_ratio, smoothed
from segcore.objects.cues.pixels import describe, distance_to, outline, pieces_at, weighed
from segcore.objects.cues.shares import pooled
from segcore.objects.cues.window import Window, filled
from segcore.objects.graph.barrier import barrier
from segcore.objects.interface import Scene
from segcore.objects.prompts import ClickPrompt


def part_at(scene: Scene, mask: Mask, click: ClickPrompt) -> Mask:
    """What goes with the clicked pixel, among those on the same side of the mask's outline."""
    wrong, region = mask != click.add, scene.regions == scene.regions[click.y, click.x]
    part = near_click(scene, mask, click)
    # A click on a thin thing lands in the region of what lies behind it, but is unlike that.
    if wrong[region].mean() > 0.9 and _share_alike(scene, click, region) > 0.2:
        part |= centred_on(click, region & wrong, mask)
    return part


def centred_on(click: ClickPrompt, candidate: Mask, mask: Mask) -> Mask:
    """The clicked piece of a candidate if it is thick, and the click well inside it; else none."""
    brush = np.ones((5, 5), np.uint8)
    solid = cv2.morphologyEx(candidate.view(np.uint8), cv2.MORPH_OPEN, brush) > 0
    piece = pieces_at(solid, filled((click.x, click.y, 1, 1), mask.shape[::-1]))
    depth = distance_to(~np.pad(piece, 1))[1:-1, 1:-1]
    thick = depth.max() > 0.08 * np.sqrt(np.count_nonzero(mask))
    if not (thick and depth[click.y, click.x] > 0.6 * depth.max()):
        return np.zeros_like(mask)
    return np.asarray(candidate & (cv2.dilate(piece.view(np.uint8), brush) > 0))


def near_click(scene: Scene, mask: Mask, click: ClickPrompt) -> Mask:
    """What is like the clicked pixel and near it. A stray piece of the mask goes whole."""
    size = max(float(np.sqrt(np.count_nonzero(mask))), 0.04 * max(scene.size))
    window = Window.around((click.x, click.y, 1, 1), 0.7 * size, scene.size, 25_000, 1.5)
    features, size = describe(window.crop(scene.rgb)), size * window.scale
    row = int((click.y + 0.5 - window.top) * window.rows / window.height)
    column = int((click.x + 0.5 - window.left) * window.columns / window.width)
    rows, columns = np.ogrid[: window.rows, : window.columns]
    away = np.hypot(rows - row, columns - column).astype(np.float32)
    wrong = ((window.cover(mask) > 0.5) != click.add) | (away == 0)
    depth = distance_to(~wrong)
    # People click the middle of a mistake, so it reaches about as far as the outline is.
    radius = float(min(depth[row, column], 0.15 * size) + 1)
    # Unless the click is on something narrower, which is unlike most of what lies that near.
    gaps = np.abs(features[:3] - features[:3, row, column, None, None]).max(0)
    alike = float((gaps[wrong & (away <= radius)] < 10).mean())
    radius = max(radius * min(alike / 0.3, 1), 1)

    beyond = ((depth > 2 * radius + 2) & (away > 2.5 * radius + 0.1 * size)) | (away > 0.65 * size)
    rest = (wrong & beyond) * np.exp(-away / (0.3 * size))
    flat, disc = np.exp(-barrier(features, away < 1.5) / 25), np.exp(-((away / radius / 1.5) ** 2))
    bins = colour_bins(features)
    colours = smoothed(smoothed(histogram(bins, wrong * (flat * disc) ** 2, rest, COLOURS)))
    same = window.ids(scene.regions, scene.size) == scene.regions[click.y, click.x]
    cues = [
        (2.2, disc),
        (-2.5, np.tanh(np.maximum(depth / radius - 1, 0) / 2)),
        (0.2, flat),
        (1.2, log_ratio(colours, 1e-4).take(bins)),
        (0.65, same * np.float32(1 - rest[same].sum() / (rest.sum() + 1e-6)) ** 4),
    ]
    total = weighed(-1.9, cues)
    scores = np.maximum(pooled(total * wrong, features), min(0.5 * radius, 3) + 0.5 - away)
    kept = pieces_at((scores > 0) & wrong, away == 0)
    kept |= ~wrong & (distance_to(kept) < 2.5)  # Or a sliver would be left along the outline.
    scores = np.where(kept, np.maximum(scores, 1), -np.maximum(np.abs(scores), 0.2))
    part = outline(scores, window, scene.rgb) & (mask != click.add)
    piece = pieces_at(mask, filled((click.x, click.y, 1, 1), scene.size))
    depth = distance_to(~piece)
    stray = np.count_nonzero(piece) < 0.2 * np.count_nonzero(mask)
    if piece.any() and stray and depth[click.y, click.x] > 0.9 * depth.max():
        part |= piece & (_share_alike(scene, click, piece) > 0.5)
    return np.asarray(part)


def _share_alike(scene: Scene, click: ClickPrompt, pixels: Mask) -> float:
    """How many of some pixels have about the colour of the clicked one."""
    gaps = np.abs(scene.rgb[pixels].astype(np.int16) - scene.rgb[click.y, click.x]).max(1)
    return float((gaps < 20).mean())
