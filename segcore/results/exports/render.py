"""The regions in a style, as video."""

from collections.abc import Iterator

from segcore._util.arrays import Bytes
from segcore.results.exports.checks import check_ids
from segcore.results.exports.containers import Video
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import RenderExport
from segcore.results.exports.writer import Writer
from segcore.results.styles.painter import Painter

_LOOK_BACK = 24


class RenderWriter(Writer[RenderExport]):
    """H.264 with the source's sound."""

    @property
    def container(self) -> Video:
        return Video("h264", self.spec.audio)

    @property
    def needs_source(self) -> bool:
        return self.spec.style != "ids"

    def check(self) -> None:
        super().check()
        check_ids(self.result, self.spec.colours, self.spec.regions)
        if self.spec.key_frame is not None:
            self.result.span(self.spec.key_frame)

    def contents(self, job: ExportJob) -> Iterator[Bytes]:
        painter = Painter(self.result, self.spec, self.spec.regions)
        span = range(max(job.whole.start, job.span.start - _LOOK_BACK), job.span.stop)
        for frame in job.read(span, painter.needs_source):
            picture = painter.paint(
                frame.index, frame.labels, frame.rgb() if frame.source else None
            )
            if frame.index in job.span:
                yield picture
