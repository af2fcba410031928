"""Label maps as PNG files."""

from collections.abc import Iterator

from segcore.results.exports.containers import Archive
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import LabelsExport
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_png
from segcore.video.labels import labels_as_rgb


class LabelsWriter(Writer[LabelsExport]):
    """A PNG for each frame, in which id = R + 256 G + 65536 B."""

    container = Archive("{frame}.png")
    cost = 0.015
    needs_source = False

    def contents(self, job: ExportJob) -> Iterator[bytes]:
        for frame in job.read(job.span, source=False):
            yield encode_png(labels_as_rgb(frame.labels))
