"""One frame of labels as SVG, in which neighbours share the very same Bézier curves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore._util.sizes import Size
from segcore.errors import ResultError
from segcore.results.checks import check_ids
from segcore.results.exports.containers import Archive
from segcore.results.exports.job import ExportJob
from segcore.results.exports.render import StyleWriter, studies_of
from segcore.results.exports.spec import SvgExport
from segcore.results.exports.svg_ink import svg_ink
from segcore.results.exports.svg_points import points_text
from segcore.results.styles.borders import OUTSIDE, Borders, trace_borders
from segcore.results.styles.cartoon import INK, ink_lines
from segcore.results.styles.palettes import FixedColours
from segcore.results.styles.rasters import size_of

_FIT_ERROR = 0.3


class SvgWriter(StyleWriter[SvgExport]):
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
    def style(self) -> str | None:
        return "lines" if self.needs_source else None

    def check(self) -> None:
        super().check()
        check_ids(self.result, self.spec.colours, self.spec.regions)

    def contents(self, job: ExportJob) -> Iterator[bytes]:
        columns = self.result.level(self.spec.regions).columns
        palette = np.zeros((columns.id.max(initial=0) + 1, 3), np.uint8)
        palette[columns.id] = columns.colour
        ids = np.arange(len(palette), dtype=np.int32)
        FixedColours.chosen(self.spec.colours).paint(ids, palette)
        if not self.needs_source:
            for frame in job.read(job.span, source=False):
                yield svg_document(frame.labels, palette).encode()
            return
        for study in studies_of(job, "lines"):
            if study.sketch and study.frame in job.span:
                ink = svg_ink(ink_lines(study.sketch, self.spec), self.spec.line_colour or INK)
                cracks = study.sketch.fills.cracks
                sides = np.where(cracks.sides == OUTSIDE, OUTSIDE, study.regions.ids[cracks.sides])
                yield _document(replace(cracks, sides=sides), job.size, palette, ink).encode()


def svg_document(labels: Ints, palette: Bytes) -> str:
    """A path for each id of (H, W) labels but 0, filled from a (max id + 1, 3) palette."""
    return _document(trace_borders(labels), size_of(labels), palette)


def _document(cracks: Borders, size: Size, palette: Bytes, ink: str = "") -> str:
    width, height = size
    # Anti-aliasing each path alone would let the backdrop show through every shared outline.
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" shape-rendering="crispEdges">'
    ]
    for region, outline in _outlines(cracks):
        fill = palette[region].tobytes().hex()
        lines.append(
            f'<path id="region-{region}" data-id="{region}" fill="#{fill}" d="M{outline}Z"/>'
        )
    return "\n".join([*lines, ink + "</svg>\n"])


def _outlines(cracks: Borders) -> Iterator[tuple[int, str]]:
    """Each id with its rings, from after the first "M" to before the last "Z".

    A border is walked once for each side, which it has on its left, so holes wind the other way.
    """
    controls, starts = _fit_curves(cracks)
    owners = cracks.sides.T.ravel()
    shown = np.flatnonzero(owners > 0)
    shown = shown[np.argsort(owners[shown], kind="stable")]
    tips = starts[:-1], starts[1:] - 1
    owners, heads, tails = owners[shown], np.hstack(tips)[shown], np.hstack(tips[::-1])[shown]
    # As many of a region's curves end at a corner as start there, so sorting pairs them off.
    leaving, arriving = (np.lexsort((*controls[tip].T, owners)) for tip in (heads, tails))
    following, order, opens = np.empty_like(leaving), np.empty_like(leaving), np.zeros_like(leaving)
    following[arriving] = leaving
    _rings(following, order, opens)

    heads, tails = heads[order], tails[order]
    runs = np.column_stack([heads, opens, heads + np.sign(tails - heads), tails - heads])
    marks = np.full((len(order), 2), (ord("C"), ord(" ")), np.uint8)
    marks[np.roll(opens, -1) > 0, 1] = ord("Z")
    last = np.diff(owners, append=0) != 0
    marks[last, 1] = ord("\n")
    text = points_text(controls, runs.reshape(-1, 2), marks.ravel())
    return zip(owners[last].tolist(), text.replace("Z", "ZM").splitlines(), strict=True)


def _fit_curves(cracks: Borders) -> tuple[Floats, Longs]:
    """Each border's start, then two handles and an end for each cubic; and where each begins."""
    borders = cracks.faithful()
    controls = np.empty((3 * len(borders.points), 2), np.float32)
    starts = np.zeros_like(borders.starts)
    _fit(borders.points, cracks.points, borders.starts, borders.loops, controls, starts)
    return controls[: starts[-1]], starts


@kernel
def _rings(following: Longs, order: Longs, opens: Longs) -> None:
    """List the curves ring by ring, and mark the first of each ring. It uses up `following`."""
    count = 0
    for first in range(len(following)):
        curve = first
        while following[curve] >= 0:
            order[count], opens[count] = curve, curve == first
            following[curve], curve = -1, following[curve]
            count += 1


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
        for i in range(1, len(xy) - 1):
            tangents[i] = xy[i + 1] - xy[i - 1]
        tangents[0], tangents[-1] = xy[1] - xy[0], xy[-1] - xy[-2]
        if loops[border]:
            tangents[0] = tangents[-1] = xy[1] - xy[-2]
        along = np.zeros(len(xy))
        for i in range(len(xy)):
            tangents[i] *= 1 / (np.sqrt(tangents[i].real ** 2 + tangents[i].imag ** 2) + 1e-9)
            if i:
                step = xy[i] - xy[i - 1]
                along[i] = along[i - 1] + np.sqrt(step.real**2 + step.imag**2) + 1e-9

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
                x, y = cracks[starts[border] + i, 0], cracks[starts[border] + i, 1]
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
