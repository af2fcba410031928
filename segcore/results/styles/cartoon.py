"""Draw a sketch: flat fills, steps of shadow and highlight over them, and ink."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Real
from segcore._util.kernels import kernel
from segcore.results.styles.ink import Lines
from segcore.results.styles.options import Ink
from segcore.results.styles.rasters import magnitude, ramp, resized, scale_of, size_of
from segcore.results.styles.sketch import Sketch

INK = "#1a1420"
# Shading gets no line, and a line soon reaches a full pixel: fainter ones look like dirt.
_WIDTH_BY_CONTRAST = [10.5, 14.0, 24.0, 50.0], [0.0, 1.0, 1.7, 3.0]


def ink_lines(sketch: Sketch, ink: Ink) -> list[Lines]:
    """The outlines of the regions at `lines` 0. As it rises, lines traced in the source take over.

    Those are drawn heavier along the outlines, and lie exactly on the source's edges.
    """
    scale = scale_of(size_of(sketch.fills.index))
    share = min(ink.lines / 0.2, 1)
    drawn = []
    if share < 1:
        widths = np.interp(sketch.contrast, *_WIDTH_BY_CONTRAST).astype(np.float32)
        widths *= scale * ink.line_width * (1 - share)
        drawn.append(Lines(sketch.fills.borders, widths, np.full_like(widths, 0.95)))
    if share > 0 and len(sketch.evidence):
        widths, opacities = _weigh(sketch, ink.lines)
        widths *= max(scale, 1) ** 0.7 * ink.line_width * share
        drawn.append(Lines(sketch.ridges, widths, opacities))
    return drawn


def _weigh(sketch: Sketch, amount: float) -> tuple[Floats, Floats]:
    """Widths and opacities. Both go smoothly to 0 for lines that are faint, short or in texture."""
    ridges = sketch.ridges
    contrast, texture, outlined = sketch.evidence.T
    least = 1.6 * (0.5 - amount)
    weight = contrast - least - 0.9 * texture * (1 - 0.6 * outlined) + 0.3 * outlined
    total = np.add.reduceat(
        weight.clip(0, 2) / (1 + 3 * texture * (1 - outlined)), ridges.starts[:-1]
    )
    lengths = np.diff(ridges.starts)
    along = np.arange(len(weight)) - np.repeat(ridges.starts[:-1], lengths)
    taper = np.minimum(0.4 + np.minimum(along, np.repeat(lengths - 1, lengths) - along) / 3.3, 1)
    widths = np.interp(weight, [0, 0.3, 1.2, 2.5], [0, 1, 1.65, 2.2]) * (1 + 0.2 * outlined)
    widths *= taper * ridges.per_point(ramp(total, 1.5, 4.3))
    return widths.astype(np.float32), 0.45 + 0.5 * ramp(weight, 0.2, 1.1)


def shaded(flat: Bytes, sketch: Sketch, amount: float) -> Bytes:
    """Lay steps of shadow, highlight and colour over (H, W, 3) fills, where the source departs."""
    if not amount:
        return flat.copy()
    size = size_of(flat)
    step, strength = 28 * 2 ** (1.5 * (0.5 - amount)), min(amount / 0.25, 1)
    light, red, blue = sketch.tones
    light = resized(light, size)
    slack = resized(2 + 6 * sketch.texture, size)
    grey = np.asarray(cv2.cvtColor(flat, cv2.COLOR_RGB2GRAY), np.uint8)
    toned = np.empty_like(grey)
    _steps(grey, light, slack, np.float32(step), toned)
    # The blended pixels between two fills fall on steps of their own, which would show as dots.
    seams = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    cv2.copyTo(cv2.medianBlur(toned, 3), seams, toned)

    _, *hues = cv2.split(cv2.cvtColor(resized(flat, size_of(red)), cv2.COLOR_RGB2YCrCb))
    red, blue = red - hues[0], blue - hues[1]
    departure = ramp(magnitude(red, blue), 0.28 * step, 0.36 * step) * np.float32(strength)
    red, blue = resized(red * departure, size), resized(blue * departure, size)
    picture = np.empty_like(flat)
    changes = grey.ravel(), toned.ravel(), red.ravel(), blue.ravel(), np.float32(strength)
    _add(flat.ravel(), *changes, picture.reshape(-1))
    return picture


@kernel
def _steps(grey: Bytes, light: Floats, slack: Floats, step: Real, toned: Bytes) -> None:
    """Go from `grey` towards `light` in whole steps with edges a pixel wide.

    The first step comes `slack` later.
    """
    zero, half, one, top = np.float32(0), np.float32(0.5), np.float32(1), np.float32(255)
    slopes = np.empty(light.shape[1], np.float32)
    for y in range(len(light)):
        above, row, below = light[max(y - 1, 0)], light[y], light[min(y + 1, len(light) - 1)]
        for x in range(len(row)):
            slopes[x] = (below[x] - above[x]) ** 2
        inner = slopes[1:]
        for x in range(len(row) - 2):
            inner[x] += (row[x + 2] - row[x]) ** 2
        fills, spare, out = grey[y], slack[y], toned[y]
        for x in range(len(row)):
            lighter = row[x] - np.float32(fills[x])
            held = min(max(spare[x] + half * (step - abs(lighter)), zero), spare[x])
            level = (lighter - min(max(lighter, -held), held)) / step
            slope = min(np.float32(0.55) * np.sqrt(slopes[x]) / step + np.float32(1e-3), one)
            whole = np.floor(level)
            change = step * (whole + min(max((level - whole - half) / slope + half, zero), one))
            out[x] = np.int32(min(max(np.float32(fills[x]) + change + half, zero), top))


@kernel
def _add(
    flat: Bytes,
    grey: Bytes,
    toned: Bytes,
    red: Floats,
    blue: Floats,
    strength: Real,
    picture: Bytes,
) -> None:
    """Add to RGB a share of the change from `grey` to `toned`, and changes of Cr and Cb."""
    zero, top = np.float32(0), np.float32(255)
    for pixel in range(len(grey)):
        y = strength * (np.float32(toned[pixel]) - np.float32(grey[pixel])) + np.float32(0.5)
        cr, cb = red[pixel], blue[pixel]
        r = flat[3 * pixel] + y + np.float32(1.403) * cr
        g = flat[3 * pixel + 1] + y - np.float32(0.714) * cr - np.float32(0.344) * cb
        b = flat[3 * pixel + 2] + y + np.float32(1.773) * cb
        picture[3 * pixel] = np.int32(min(max(r, zero), top))
        picture[3 * pixel + 1] = np.int32(min(max(g, zero), top))
        picture[3 * pixel + 2] = np.int32(min(max(b, zero), top))
