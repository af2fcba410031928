"""The regions in a style, or the cartoon's lines alone, as video."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from segcore._util.arrays import Bytes
from segcore.pipeline.steps import Step
from segcore.results.checks import check_drawing
from segcore.results.exports.containers import Archive, Container, VideoFile
from segcore.results.exports.fields import Export
from segcore.results.exports.job import ExportJob
from segcore.results.exports.paint import PaintCarrier
from segcore.results.exports.spec import LinesExport, RenderExport
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_png
from segcore.results.styles.by_id import BY_ID, IdPainter
from segcore.results.styles.compositing import Compositor
from segcore.results.styles.options import Drawing, Ink
from segcore.results.styles.painter import Painter
from segcore.results.styles.pictures import read_paint
from segcore.results.styles.studies import Study, study_span

_COSTS = {"cartoon": 0.1, "painterly": 0.14, "paint": 0.05}
_LEAD_INS = {"mean": 7, "cartoon": 7, "lines": 7, "painterly": 6}

_Spec = TypeVar("_Spec", bound=Export)


class StyleWriter(Writer[_Spec]):
    """Draws in a style, which may look back over the frames before a chunk."""

    @property
    @abstractmethod
    def style(self) -> str | None:
        """None if nothing is drawn from the source."""

    @property
    def lead_in(self) -> int:
        return _LEAD_INS.get(self.style or "", 0)

    @property
    def shortest_chunk(self) -> int:
        """Long enough for looking back to add a tenth, unless that leaves a second core idle."""
        if not self.lead_in:
            return super().shortest_chunk
        manifest, spec = self.result.manifest, self.spec
        is_large = manifest.width * manifest.height > 1e6  # Steps must stay short.
        halves = len(self.result.span(spec.first_frame, spec.last_frame)) // 2
        return min(max(halves, 24), 48 if is_large else 80)


class RenderWriter(StyleWriter[RenderExport]):
    """H.264 with the source's sound."""

    @property
    def container(self) -> VideoFile:
        return VideoFile("render", self.spec.audio)

    @property
    def cost(self) -> float:
        return _COSTS.get(self.spec.style, 0.03) + 0.15 * self.spec.uses_objects

    @property
    def needs_source(self) -> bool:
        return self.spec.style != "ids" or self.spec.uses_objects

    @property
    def style(self) -> str:
        return self.spec.style

    def check(self) -> None:
        super().check()
        check_drawing(self.result, self.spec, self.spec.regions)
        Compositor(self.result, self.spec.style, self.spec)
        for painted in self.spec.paint:
            self.result.span(painted.frame)
            read_paint(painted, (self.result.manifest.width, self.result.manifest.height))
        self._carrier.check()

    def preparation(self) -> Sequence[Step]:
        return self._carrier.steps()

    def needs(self, chunk: range) -> tuple[str, ...]:
        return self._carrier.needs(chunk)

    def prepare(self, step: Step, job: ExportJob) -> Sequence[Step]:
        self._carrier.follow(step, job)
        return ()

    @cached_property
    def _carrier(self) -> PaintCarrier:
        return PaintCarrier(self.result, self.spec)

    def contents(self, job: ExportJob) -> Iterator[Bytes]:
        compositor = Compositor(self.result, self.spec.style, self.spec)
        for frame, picture, source in self._pictures(job):
            yield picture if source is None else compositor.finish(frame, picture, source)

    def _pictures(self, job: ExportJob) -> Iterator[tuple[int, Bytes, Bytes | None]]:
        """Each frame's number, its picture in the style, and its source if that was read."""
        spec = self.spec
        if spec.style == "paint":
            yield from self._carrier.pictures(job)
        elif spec.style in BY_ID:
            painter = IdPainter(self.result, spec.style, spec, spec.regions)
            for frame in job.read(job.span, spec.uses_objects):
                source = frame.rgb() if frame.source else None
                yield frame.index, painter.paint(frame.index, frame.labels), source
        else:
            for study, picture in _painted(job, spec.style, spec):
                yield study.frame, picture, study.rgb


class LinesWriter(StyleWriter[LinesExport]):
    """The ink on transparency."""

    cost = _COSTS["cartoon"]
    style = "lines"

    @property
    def container(self) -> Container:
        form = self.spec.form
        return (
            Archive("{frame}.png")
            if form == "png"
            else VideoFile("vp9" if form == "webm" else form)
        )

    def contents(self, job: ExportJob) -> Iterator[Bytes | bytes]:
        drawing = Drawing(**self.spec.model_dump(include=set(Ink.model_fields)))
        for _, picture in _painted(job, "lines", drawing):
            yield encode_png(picture) if self.spec.form == "png" else picture


def studies_of(job: ExportJob, style: str) -> Iterator[Study]:
    """Those of a chunk, after those that must be drawn first."""
    return study_span(job.result, style, job.spec.regions, job.span, job.has_spare_core)


def _painted(job: ExportJob, style: str, drawing: Drawing) -> Iterator[tuple[Study, Bytes]]:
    painter = Painter(style, drawing)
    for study in studies_of(job, style):
        picture = painter.paint(study)
        if study.frame in job.span:
            yield study, picture
