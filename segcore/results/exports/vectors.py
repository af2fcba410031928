"""One frame of labels as SVG, in which neighbours share the very same Bézier curves."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, repeat

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.errors import ResultError
from segcore.results.exports.checks import check_ids
from segcore.results.exports.containers import Archive
from segcore.results.exports.job import ExportJob
from segcore.results.exports.render import shortest_chunk
from segcore.results.exports.spec import SvgExport
from segcore.results.exports.svg_ink import svg_ink
from segcore.results.exports.writer import Writer
from segcore.results.styles.borders import Borders, trace_borders
from segcore.results.styles.cartoon import INK, ink_lines
from segcore.results.styles.palettes import FixedColours
from segcore.results.styles.studies import study_span

_FIT_ERROR = 0.3

Curve = list[str]
"""A start, then two handles and an end for each cubic piece, each written "x,y"."""


class SvgWriter(Writer[SvgExport]):
    """An SVG file for each frame."""

    container = Archive("{frame}.svg")

    @property
    def needs_source(self) -> bool:
        if self.spec.ink is not None:
            return self.spec.ink
        path = self.result.source.path
        if path is not None and str(path) != self.result.manifest.source.path:
            return True  # The caller named it, so it is an error if it is not there.
        try:
            if callable(location := self.result.source.locate()):
                location().close()
        except ResultError:
            return False
        return True

    @property
    def cost(self) -> float:
        return 0.04 + 0.08 * self.needs_source

    @property
    def shortest_chunk(self) -> int:
        return shortest_chunk(self.result, self.spec, "lines") if self.needs_source else 8

    def check(self) -> None:
        super().check()
        check_ids(self.result, self.spec.colours, self.spec.regions)

    def contents(self, job: ExportJob) -> Iterator[bytes]:
        columns = self.result.level(self.spec.regions).columns
        palette = np.zeros((columns.id.max(initial=0) + 1, 3), np.uint8)
        palette[columns.id] = columns.colour
        ids = np.arange(len(palette), dtype=np.int32)
        FixedColours.chosen(self.spec.colours).paint(ids, palette)
        inks = self._inks(job) if self.needs_source else repeat("")
        for frame, ink in zip(job.read(job.span, source=False), inks, strict=False):
            yield svg_document(frame.labels, palette, ink).encode()

    def _inks(self, job: ExportJob) -> Iterator[str]:
        for study in study_span(self.result, "lines", self.spec.regions, job.span):
            if study.sketch and study.frame in job.span:
                yield svg_ink(ink_lines(study.sketch, self.spec), self.spec.line_colour or INK)


def svg_document(labels: Ints, palette: Bytes, ink: str = "") -> str:
    """A path for each id of (H, W) labels but 0, filled from a (max id + 1, 3) palette."""
    borders = trace_borders(labels)
    curves: dict[int, list[Curve]] = defaultdict(list)
    for (left, right), curve in zip(borders.sides.tolist(), _fit_curves(borders), strict=True):
        curves[left].append(curve)
        curves[right].append(curve[::-1])
    height, width = labels.shape
    # Anti-aliasing each path alone would let the backdrop show through every shared outline.
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" shape-rendering="crispEdges">'
    ]
    for region in sorted(region for region in curves if region > 0):
        outline = "".join(f"M{ring[0]}C{' '.join(ring[1:])}Z" for ring in _rings(curves[region]))
        fill = palette[region].tobytes().hex()
        lines.append(
            f'<path id="region-{region}" data-id="{region}" fill="#{fill}" d="{outline}"/>'
        )
    return "\n".join([*lines, ink + "</svg>\n"])


def _rings(curves: list[Curve]) -> Iterator[Curve]:
    """Join a region's curves end to end. All have it on their left, so holes wind the other way."""
    leaving: dict[str, list[Curve]] = defaultdict(list)
    for curve in curves:
        leaving[curve[0]].append(curve)
    for start, unused in leaving.items():
        while unused:
            ring = list(unused.pop())
            while ring[-1] != start:
                ring += leaving[ring[-1]].pop()[1:]
            yield ring


def _fit_curves(cracks: Borders) -> list[Curve]:
    borders = cracks.faithful()
    controls = np.empty((3 * len(borders.points), 2), np.float32)
    starts = np.zeros_like(borders.starts)
    _fit(borders.points, cracks.points, borders.starts, borders.loops, controls, starts)
    tenths = np.rint(controls[: starts[-1]].ravel() * 10).astype(np.int32)
    distinct, places = np.unique(tenths, return_inverse=True)
    numbers = np.array([f"{value / 10:g}" for value in distinct.tolist()], object)[places]
    written = (numbers[::2] + "," + numbers[1::2]).tolist()
    return [written[start:end] for start, end in pairwise(starts.tolist())]


@kernel
def _fit(
    points: Floats, cracks: Floats, starts: Longs, loops: Bytes, controls: Floats, ends: Longs
) -> None:
    """Cover each border with cubics that share tangents, splitting each at its worst point.

    A cubic also fails where it passes on the wrong side of a pixel beside its point's crack.
    """
    filled = 0
    pending = np.empty(len(points), np.int64)
    for border in range(len(loops)):
        line = points[starts[border] : starts[border + 1]]
        xy = line[:, 0] + 1j * line[:, 1]
        tangents = np.empty_like(xy)
        tangents[1:-1] = xy[2:] - xy[:-2]
        tangents[0], tangents[-1] = xy[1] - xy[0], xy[-1] - xy[-2]
        if loops[border]:
            tangents[0] = tangents[-1] = xy[1] - xy[-2]
        tangents /= np.abs(tangents) + 1e-9
        along = np.zeros(len(xy))
        along[1:] = np.cumsum(np.abs(xy[1:] - xy[:-1]) + 1e-9)

        controls[filled] = line[0]
        filled += 1
        first, depth, pending[0] = 0, 1, len(xy) - 1
        while depth:
            last = pending[depth - 1]
            length = along[last] - along[first]
            out = xy[first] + tangents[first] * length / 3
            back = xy[last] - tangents[last] * length / 3
            worst, split = _FIT_ERROR**2, 0
            for i in range(first + 1, last):
                t = (along[i] - along[first]) / length
                s = 1 - t
                on = s * s * (s * xy[first] + 3 * t * out) + t * t * (3 * s * back + t * xy[last])
                off = (on - xy[i]) * np.conj(tangents[i])
                miss = off.imag**2 + off.real**2 / 9  # Running early or late hardly shows.
                x, y = cracks[starts[border] + i]
                room = abs(tangents[i].imag if x == np.floor(x) else tangents[i].real) / 2
                astray = abs(((on - x - 1j * y) * np.conj(tangents[i])).imag) > room
                if astray and abs(off.imag) > 0.07:
                    miss += _FIT_ERROR**2
                if miss > worst:
                    worst, split = miss, i
            if split:
                pending[depth] = split
                depth += 1
                continue
            for point in (out, back, xy[last]):
                controls[filled, 0], controls[filled, 1] = point.real, point.imag
                filled += 1
            first = last
            depth -= 1
        ends[border + 1] = filled
