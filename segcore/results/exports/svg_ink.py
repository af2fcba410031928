"""Ink lines as SVG. Their width varies, so each is a filled polygon."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydantic_core import to_json

from segcore.results.styles.ink import Lines

_THINNEST = 0.25
_SPACING = 2


def svg_ink(layers: Iterable[Lines], colour: str) -> str:
    """A group to lay over the regions. It counts in tenths of a pixel, which are quick to write."""
    style = f'fill="{colour}" shape-rendering="geometricPrecision"'
    head = f'<g id="ink" {style} transform="scale(0.1)">\n'
    return "".join([head, *(polygon for lines in layers for polygon in _polygons(lines)), "</g>\n"])


def _polygons(lines: Lines) -> Iterator[str]:
    """One for each stretch of a curve that is wide enough to show."""
    curves, shown = lines.curves, lines.widths > _THINNEST
    starts, ends = shown & ~np.roll(shown, 1), shown & ~np.roll(shown, -1)
    starts[curves.starts[:-1]] = shown[curves.starts[:-1]]
    ends[curves.starts[1:] - 1] = shown[curves.starts[1:] - 1]
    kept = starts | ends | (shown & (np.arange(len(shown)) % _SPACING == 0))
    across = (curves.normals() * lines.widths[:, None] / 2)[kept]
    left, right = (
        np.rint(10 * (curves.points[kept] + way * across)).astype(int) for way in (1, -1)
    )
    left, right = left.ravel().tolist(), right[::-1].ravel().tolist()
    totals = np.cumsum(lines.opacities[kept]).tolist()
    for first, last in zip(
        *(np.flatnonzero(each[kept]).tolist() for each in (starts, ends)), strict=True
    ):
        if last > first:
            back = right[len(right) - 2 * last - 2 : len(right) - 2 * first]
            outline = to_json(left[2 * first : 2 * last + 2] + back)[1:-1].decode()
            opacity = (totals[last] - totals[first]) / (last - first)
            yield f'<polygon fill-opacity="{opacity:.2f}" points="{outline}"/>\n'
