"""Ink lines as SVG. Their width varies, so each is a filled polygon."""

from collections.abc import Iterable, Iterator

import numpy as np

from segcore.results.exports.svg_points import points_text
from segcore.results.styles.ink import Lines

_THINNEST = 0.25
_SPACING = 2
_OPACITIES = 25


def svg_ink(layers: Iterable[Lines], colour: str) -> str:
    """A group to lay over the regions. It counts in tenths of a pixel, which are short to write."""
    style = f'fill="{colour}" shape-rendering="geometricPrecision"'
    head = f'<g id="ink" {style} transform="scale(0.1)">\n'
    return "".join([head, *(group for lines in layers for group in _polygons(lines)), "</g>\n"])


def _polygons(lines: Lines) -> Iterator[str]:
    """One for each stretch of a curve that is wide enough to show, grouped by opacity."""
    curves, shown = lines.curves, lines.widths > _THINNEST
    starts, ends = shown & ~np.roll(shown, 1), shown & ~np.roll(shown, -1)
    starts[curves.starts[:-1]] = shown[curves.starts[:-1]]
    ends[curves.starts[1:] - 1] = shown[curves.starts[1:] - 1]
    kept = starts | ends | (shown & (np.arange(len(shown)) % _SPACING == 0))
    first, last = (np.flatnonzero(each[kept]) for each in (starts, ends))
    first, last = first[last > first], last[last > first]
    totals = np.cumsum(lines.opacities[kept], dtype=np.float64)
    levels = np.rint(_OPACITIES * (totals[last] - totals[first]) / (last - first))

    places = np.flatnonzero(kept)
    middle = curves.points.take(places, axis=0)
    across = curves.normals().take(places, axis=0) * (lines.widths[places, None] / 2)
    sides, lengths = (
        np.vstack([middle + across, middle - across], dtype=np.float32),
        last - first + 1,
    )
    runs = np.column_stack([first, lengths, len(places) + last, -lengths])
    order = np.argsort(levels, kind="stable")
    marks = np.tile(np.frombuffer(b" \n", np.uint8), len(runs))
    outlines = points_text(sides, runs[order].reshape(-1, 2), marks, in_tenths=True).split("\n")
    done = 0
    for level, count in zip(*np.unique(levels, return_counts=True), strict=True):
        polygons = '"/>\n<polygon points="'.join(outlines[done : done + count])
        yield f'<g fill-opacity="{level / _OPACITIES:g}">\n<polygon points="{polygons}"/>\n</g>\n'
        done += count
