"""Brush strokes that ride on their regions, from broad ones down to those that details need.

The layers follow Hertzmann, "Painterly Rendering with Curved Brush Strokes of Multiple Sizes"
(1998), and the lighting his "Fast Paint Texture" (2002).
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats, Ints, Mask
from segcore._util.sizes import Size
from segcore.results.styles.anchors import (
    FINEST,
    Anchors,
    cells_of,
    first_anchors,
    next_anchors,
)
from segcore.results.styles.brush import lay_strokes
from segcore.results.styles.filters import small_features, structure_tensor
from segcore.results.styles.palettes import skin_likeness, to_lab
from segcore.results.styles.rasters import (
    blurred,
    box_mean,
    filter_size,
    gradients,
    halved,
    ramp,
    resized,
    sampled,
    scale_of,
    scaled,
    size_of,
)
from segcore.results.styles.steadying import Linker, Warp

_LAYERS = 4
_CANVAS_PIXELS = 1_000_000
_WORTH_A_STROKE = (6, 5, 2.5)  # By how much the broader layer must miss, from the finest on.
_OUTLINE = 14  # Fills this far apart in CIELAB have an outline between them.


@dataclass(frozen=True)
class Layout:
    """Where one frame's strokes lie, whatever the brush."""

    frame: int
    anchors: Anchors
    tensor: Floats
    """The picture's steadied structure tensor, at a small size."""
    link: Warp | None


class Planner:
    """Lays out the frames of one shot, in order."""

    def __init__(self) -> None:
        self._linker = Linker()
        self._last: Layout | None = None

    def lay_out(self, frame: int, rgb: Bytes) -> Layout:
        size = _nominal(canvas_size(size_of(rgb)))
        small = resized(rgb, filter_size(size_of(rgb), 427 * 240))
        link, last = self._linker.link(small), self._last
        planes = [plane.astype(np.float32) for plane in cv2.split(blurred(small, 0.8))]
        tensor = blurred(np.mean([structure_tensor(plane) for plane in planes], axis=0), 1.0)
        if link and last:
            anchors = next_anchors(last.anchors, size, last.frame, frame, link)
            tensor = 0.4 * tensor + 0.6 * link.carried(last.tensor)
        else:
            anchors = first_anchors(size, frame)
        self._last = Layout(frame, anchors, tensor, link)
        return self._last


def canvas_size(size: Size) -> Size:
    """The size at which a frame is painted. Strokes grow with it, so more pixels add no detail."""
    return size if size[0] * size[1] <= _CANVAS_PIXELS else filter_size(size, _CANVAS_PIXELS)


def painted(layout: Layout, rgb: Bytes, index: Ints, palette: Bytes, brush_size: float) -> Bytes:
    """An (H, W, 3) picture from the source, and its regions as places in an (N, 3) palette."""
    size, anchors = size_of(rgb), layout.anchors
    nominal, scale = _nominal(size), scale_of(size)
    cells, joined = cells_of(nominal), _joined(palette)
    finest = max(round(float(np.log2(brush_size))), 0)
    spacing = FINEST * brush_size * scale
    pyramid = _pyramid(rgb, spacing)

    count = len(anchors.cells)
    order = np.sort(anchors.cells.astype(np.int64) * count + np.arange(count)) % count  # By cell.
    layers, fades = cells.grids[anchors.cells[order]] - finest, anchors.opacities(layout.frame)
    strokes, colours = [], []
    for layer in reversed(range(_LAYERS)):
        chosen = order[layers == layer]
        places = scaled(anchors.points.take(chosen, axis=0), nominal, (1, 1))
        opacity = fades[chosen]
        if layer + 1 < _LAYERS:  # A finer stroke is laid only where the broader ones miss.
            miss = np.abs(_at(pyramid[layer], places) - _at(pyramid[layer + 1], places)) @ np.full(
                3, 1 / 3, np.float32
            )
            least = _WORTH_A_STROKE[layer] * (0.6 + 0.8 * cells.chances[anchors.cells[chosen], 7])
            opacity = opacity * ramp(miss / least, 0.7, 1.3)
        shown = np.flatnonzero(opacity > 0.08)
        chances = cells.chances.take(anchors.cells[chosen[shown]], axis=0)
        places = places.take(shown, axis=0)
        shape = _shapes(layout.tensor, places, chances, size, layer, spacing * 2**layer)
        strokes.append(np.column_stack([*shape, 0.95 * opacity[shown], chances[:, 3]]))
        # The mean nearby is the steadier colour, but beside an edge it is muddy.
        x, y = (shape[0][:, axis].astype(int).clip(0, size[axis] - 1) for axis in range(2))
        own = rgb.reshape(-1, 3).take(y * size[0] + x, axis=0).astype(np.float32)
        mean = _at(pyramid[min(layer, 1)], places)
        colours.append(_varied(mean.clip(own - 12, own + 12), chances))

    canvas = blurred(rgb, 1.0)
    rows = np.vstack(strokes, dtype=np.float32)
    thickness = lay_strokes(canvas, rows, np.vstack(colours, dtype=np.float32), index, joined)
    across, down = gradients(thickness)
    light = cv2.convertScaleAbs(across + down, alpha=11, beta=128)
    cv2.addWeighted(canvas, 1, cv2.merge([light] * 3), 1, -128, canvas)
    return _touched_up(canvas, rgb, brush_size)


def _touched_up(canvas: Bytes, picture: Bytes, brush_size: float) -> Bytes:
    """Touch in what is too small for any brush and too strong to lose, such as pupils.

    Skin near such marks is blended smooth, since ridges of paint on a face look like wrinkles.
    """
    unit = max(scale_of(size_of(picture)), 1)
    grey = blurred(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32), 0.9 * unit)
    features = small_features(grey, unit)
    # Where such marks crowd they are texture, which the strokes stand for.
    crowding = resized(
        box_mean(resized(np.abs(features), halved(size_of(grey))), 17), size_of(grey)
    )
    marks = ramp(np.abs(features) - crowding, 7, 26)
    coarse = filter_size(size_of(picture), 160 * 90)
    skin = skin_likeness(to_lab(resized(picture, coarse).reshape(-1, 3))).reshape(coarse[::-1])
    faces = blurred(skin, 0.7) * ramp(blurred(resized(marks, coarse), 6), 0.002, 0.012)
    share = cv2.max(marks, resized(0.68 * faces, size_of(marks)))
    share *= 0.75 / max(brush_size, 1) ** 0.5
    return np.asarray(cv2.blendLinear(picture, canvas, share, 1 - share), np.uint8)


def _nominal(size: Size) -> Size:
    return max(round(size[0] / scale_of(size)), 1), max(round(size[1] / scale_of(size)), 1)


def _at(raster: Floats | Bytes, places: Floats) -> Floats:
    """(N, C) values at (N, 2) places, given as shares of the width and the height."""
    return np.asarray(sampled(raster, scaled(places, (1, 1), size_of(raster))), np.float32)


def _pyramid(picture: Bytes, spacing: float) -> list[Bytes]:
    """For each layer, the picture without what is too small for its strokes."""
    size = filter_size(size_of(picture), round(picture[..., 0].size * min(3 / spacing, 1) ** 2))
    levels = [blurred(resized(picture, size), 0.6)]
    while len(levels) < _LAYERS:
        levels.append(np.asarray(cv2.pyrDown(levels[-1]), np.uint8))
    return levels


def _joined(palette: Bytes) -> Mask:
    """(N, N) which regions are so alike that a stroke may run from one into the other."""
    lab = to_lab(palette)
    squares = np.einsum("ij,ij->i", lab, lab)
    return np.asarray(squares[:, None] + squares - 2 * lab @ lab.T < _OUTLINE**2)


def _shapes(
    tensor: Floats, places: Floats, chances: Floats, size: Size, layer: int, spacing: float
) -> list[NDArray[Any]]:
    """Centres, directions, half lengths, half widths and curvatures, along the nearest edges."""
    near = blurred(tensor, 0.7 * 2**layer)
    far = resized(blurred(resized(tensor, halved(halved(size_of(tensor)))), 4), size_of(tensor))
    # Far from any edge, strokes slant as a right hand lays them.
    field = near + 0.05 * far + np.array([-0.03, 0.06, 0.1], np.float32)

    def direction(at: Floats) -> tuple[Floats, Floats]:
        a, b, energy = _at(field, at).T
        return 0.5 * np.arctan2(-b, -a), np.sqrt(a * a + b * b) / (energy + 0.3)

    angle, coherence = direction(places)
    length = spacing * 1.8 * (0.45 + 0.45 * chances[:, 0] + 0.4 * coherence)
    step = np.column_stack([np.cos(angle), np.sin(angle)]) * (0.6 * length[:, None] / size)
    step = step.astype(np.float32)
    turn = direction(places + step)[0] - direction(places - step)[0]
    bend = (0.5 * np.sin(2 * turn) + 0.25 * (chances[:, 6] - 0.5)) / (1.2 * length)
    angle += (chances[:, 2] - 0.5) * 0.35 * (2.2 - 2 * coherence)
    width = spacing * 0.62 * (0.7 + 0.5 * chances[:, 1]) * (0.6 + 0.4 * min(layer, 1))
    # A direction is known only up to a half turn, so which end runs dry is fixed on the screen.
    way = np.where(np.cos(angle - 2 * np.pi * chances[:, 5]) < 0, -1, 1)
    return [
        scaled(places, (1, 1), size),
        way * np.cos(angle),
        way * np.sin(angle),
        length,
        width,
        way * bend,
    ]


def _varied(colours: Floats, chances: Floats) -> Floats:
    """A painter never mixes quite the same colour twice: lighter or darker, warmer or cooler."""
    lighter, warmer, greener = (2 * chances[:, 4:7] - 1).T[:, :, None]
    change = 9 * lighter + 6 * (warmer * [1, 0, -1] + greener * [-0.4, 0.3, -0.4])
    return np.asarray((colours + change * (0.4 + colours / 255)).clip(0, 255), np.float32)
