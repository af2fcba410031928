"""Ink lines as SVG. Their width varies, so each is a filled polygon."""

from collections.abc import Iterable, Iterator

import numpy as np

from segcore.results.styles.ink import Lines

_THINNEST = 0.25
_SPACING = 3


def svg_ink(layers: Iterable[Lines], colour: str) -> str:
    """A group to lay over the regions."""
    head = f'<g id="ink" fill="{colour}" shape-rendering="geometricPrecision">\n'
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
        [f"{x:.1f},{y:.1f}" for x, y in (curves.points[kept] + way * across).tolist()]
        for way in (1, -1)
    )
    totals = np.cumsum(lines.opacities[kept]).tolist()
    for first, last in zip(
        *(np.flatnonzero(each[kept]).tolist() for each in (starts, ends)), strict=True
    ):
        if last > first:
            outline = " ".join(left[first : last + 1] + right[first : last + 1][::-1])
            opacity = (totals[last] - totals[first]) / (last - first)
            yield f'<polygon fill-opacity="{opacity:.2f}" points="{outline}"/>\n'
