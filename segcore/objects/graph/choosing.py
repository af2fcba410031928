"""Finding an object, or a part of it, in one frame without a model."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Mask
from segcore._util.kernels import kernel
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.graph.following import pooled
from segcore.objects.histograms import (
    COLOURS,
    colour_bins,
    histogram,
    log_ratio,
    smoothed,
    surroundings,
)
from segcore.objects.interface import Scene
from segcore.objects.motion import Motion
from segcore.objects.pixels import blurred, describe, distance_to, outline, pieces_at
from segcore.objects.prompts import BoxPrompt, ClickPrompt
from segcore.objects.shares import Shares, painted
from segcore.objects.window import Window, bounding_box

_PIXELS = 50_000
B = {"bias": -0.6, "depth": 1.0, "region": 1.2, "colour": 1.0, "motion": 1.0, "own": 1.0}
C = {"bias": -0.5, "geo": 2.0, "colour": 1.0, "region": 0.7, "near": 1.0, "disc": 1.0}
REC = None


def from_box(scene: Scene, box: BoxPrompt) -> Mask:
    filled = np.zeros(scene.rgb.shape[:2], bool)
    filled[box.top : box.top + box.height, box.left : box.left + box.width] = True
    found = _salient(scene, filled, slack=0) & filled
    return found if found.any() else filled


def from_rough(scene: Scene, rough: Mask) -> Mask:
    found = _salient(scene, rough, slack=0.12)
    return found if found.any() else rough


def from_clicks(scene: Scene, clicks: tuple[ClickPrompt, ...]) -> Mask:
    """The regions under the clicks that add."""
    ids = [scene.regions[click.y, click.x] for click in clicks if click.add]
    return np.isin(scene.regions, ids)


def _salient(scene: Scene, marked: Mask, slack: float) -> Mask:
    """What differs from its surroundings, within `slack` times its size of the marked pixels."""
    size = np.sqrt(np.count_nonzero(marked))
    window = Window.around(bounding_box(marked), max(0.3 * size, 16), scene.size, _PIXELS, 1.5)
    features, cover = describe(window.crop(scene.rgb)), window.cover(marked)
    size = np.float32(size * window.scale + 1)
    depth = (distance_to(cover <= 0.5) - distance_to(cover > 0.5)) / size
    allowed = depth > -slack
    regions = FrameRegions(window.ids(scene.regions, scene.size))
    shares = Shares.of(FrameRegions(scene.regions), marked.astype(np.float32)).at(regions)
    motions = [Motion(features, describe(window.crop(other))) for other in scene.neighbours]
    bins = colour_bins(features)
    steady = {
        "bias": np.ones_like(depth),
        "depth": np.tanh(depth / 0.15),
        "region": painted(regions, np.clip(3 * shares - 2, -1.5, 1), bins.shape),
    }
    inside = cover * np.clip(0.6 + 0.4 * steady["region"], 0.05, 1)
    for turn in range(4):
        around = surroundings(inside) * np.where(cover > 0.5, np.float32(0.3 * (turn > 0)), 1)
        moves = np.zeros((2, *bins.shape), np.float32)
        for motion in motions:
            moves += np.divide(motion.evidence(inside, around * ~allowed), len(motions))
        cues = steady | {
            "colour": log_ratio(smoothed(histogram(bins, inside, around, COLOURS)), 2e-5).take(
                bins
            ),
            "motion": moves[0],
            "own": moves[1],
        }
        if REC is not None and turn:
            REC.append((window, cues, allowed))
        total = np.where(allowed, sum(B[name] * cue for name, cue in cues.items()), np.float32(-3))
        scores = np.where(allowed, pooled(total, features), np.float32(-3))
        inside = allowed / (1 + np.exp(-1.5 * scores))
    return outline(
        np.where(_without_specks(scores > 0), scores, -np.abs(scores)), window, scene.rgb
    )


def _without_specks(mask: Mask) -> Mask:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = np.asarray(stats[:, cv2.CC_STAT_AREA])
    return np.asarray(mask & (areas >= 0.1 * areas[1:].max(initial=0))[np.asarray(pieces, int)])


def part_at(scene: Scene, mask: Mask, click: ClickPrompt) -> Mask:
    """What goes with the clicked pixel, among those on the same side of the mask's outline."""
    size = max(np.sqrt(np.count_nonzero(mask)), 0.04 * max(scene.size))
    window = Window.around((click.x, click.y, 1, 1), 0.7 * size, scene.size, 25_000, 1.5)
    features = describe(window.crop(scene.rgb))
    wrong = (window.cover(mask) > 0.5) != click.add
    size = np.float32(size * window.scale)
    row = int((click.y + 0.5 - window.top) * window.rows / window.height)
    column = int((click.x + 0.5 - window.left) * window.columns / window.width)
    wrong[row, column] = True
    rows, columns = np.ogrid[: window.rows, : window.columns]
    away = np.hypot(rows - row, columns - column).astype(np.float32)
    depth = distance_to(~wrong)
    # People click the middle of a mistake, so it reaches about as far as the outline is.
    radius = np.float32(min(depth[row, column], 0.15 * size) + 1)

    rightly = wrong & (depth > 2 * radius + 2) & (away > 2.5 * radius + 0.1 * size)
    rightly |= wrong & (away > 0.65 * size)
    costs = np.where(wrong, _steepness(features) + 4 / size, np.inf)
    from_click = _geodesic(costs, away == 0)
    from_rest = _geodesic(costs, rightly & (distance_to(~rightly) < 2)) * ~rightly
    seed = (wrong * np.exp(-((away / radius) ** 2) - np.minimum(from_click, 20))).astype(np.float32)
    rest = (rightly * np.exp(-away / (0.3 * size))).astype(np.float32)
    bins, regions = colour_bins(features), window.ids(scene.regions, scene.size)
    same = regions == scene.regions[click.y, click.x]
    cues = {
        "bias": np.ones_like(away),
        "geo": np.tanh(np.log((from_rest + 0.3) / (from_click + 0.3))),
        "geo2": np.exp(-from_click / 3),
        "colour": log_ratio(smoothed(smoothed(histogram(bins, seed, rest, COLOURS))), 1e-4).take(
            bins
        ),
        "region": same * np.float32(1 - rest[same].sum() / (rest.sum() + 1e-6)) ** 4,
        "near": -np.tanh(away / (0.4 * size)),
        "deep": -np.tanh(np.maximum(depth / radius - 1, 0) / 2),
        "disc": np.exp(-((away / (1.5 * radius)) ** 2)),
    }
    if REC is not None:
        REC.append((window, cues, wrong))
    total = np.where(wrong, sum(C.get(name, 0) * cue for name, cue in cues.items()), 0).astype(
        np.float32
    )
    scores = np.maximum(pooled(total, features), np.minimum(0.5 * radius, 3) + 0.5 - away)
    kept = pieces_at((scores > 0) & wrong, away == 0)
    # The part must reach right up to the outline, and leave no sliver beside it.
    kept |= ~wrong & (distance_to(kept) < 2.5)
    scores = np.where(kept, np.maximum(scores, 1), -np.maximum(np.abs(scores), 0.2))
    return outline(scores.astype(np.float32), window, scene.rgb) & (mask != click.add)


def _steepness(features: Floats) -> Floats:
    """About 1 for each pixel of a clear edge, and far less in texture."""
    slopes = [
        cv2.Sobel(blurred(plane, 0.8), -1, *order, scale=weight / 8)
        for plane, weight in zip(features, (1, 2.5, 2.5), strict=False)
        for order in ((1, 0), (0, 1))
    ]
    return np.asarray((np.sqrt(np.square(slopes).sum(0)) / 12) ** 1.5, np.float32)


def _geodesic(costs: Floats, seeds: Mask) -> Floats:
    """The least sum of (H, W) costs on a path from any seed, up to 50."""
    sums = np.pad(np.where(seeds, np.float32(0), np.float32(50)), 1, constant_values=50)
    _relax(np.pad(costs.astype(np.float32), 1), sums)
    return sums[1:-1, 1:-1]


@kernel
def _relax(costs: Floats, sums: Floats) -> None:
    """Scans down and up in turn. Three rounds follow all but the most winding paths."""
    height, width = costs.shape
    for way in (1, -1, 1, -1, 1, -1):
        for y in range(1, height - 1) if way > 0 else range(height - 2, 0, -1):
            for x in range(1, width - 1) if way > 0 else range(width - 2, 0, -1):
                straight = min(sums[y, x - way], sums[y - way, x]) + costs[y, x]
                slanted = min(sums[y - way, x - 1], sums[y - way, x + 1]) + 1.4 * costs[y, x]
                sums[y, x] = min(sums[y, x], straight, slanted)
