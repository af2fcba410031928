"""All objects in one file, each as a number."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic_core import to_json

from segcore._util.arrays import Bytes, Ints
from segcore.errors import ResultError
from segcore.formats.stored import StoredResult
from segcore.results.exports.containers import Archive, Container, VideoFile
from segcore.results.exports.job import ExportJob
from segcore.results.exports.matte import rescaled, written_size
from segcore.results.exports.spec import MatteExport
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_indexed_png
from segcore.results.mattes import chosen_objects


def numbered_objects(result: StoredResult, names: Sequence[str], span: range) -> Iterator[Ints]:
    """(H, W) for each frame: an object's place among the `chosen_objects`, from 1, or else 0."""
    objects = result.objects
    numbers = np.zeros(len(objects.names) + 1, np.int32)
    for number, name in enumerate(chosen_objects(result, names), 1):
        numbers[objects.index(name)] = number
    return (numbers[indices] for indices in objects.iter_indices(span))


class IndicesWriter(Writer[MatteExport]):
    """A lossless grey video, or PNG files with a palette and the objects' names."""

    cost = 0.01
    needs_source = False

    @property
    def container(self) -> Container:
        if self.spec.form == "indices":
            return VideoFile("grey", size=written_size(self.result, self.spec))
        names = dict(enumerate(chosen_objects(self.result, self.spec.objects), 1))
        return Archive("{frame}.png", extras={"objects.json": to_json(names, indent=1)})

    def check(self) -> None:
        if len(chosen_objects(self.result, self.spec.objects)) > 255:
            raise ResultError("too_many_objects", "One file holds 255 objects: name those wanted.")

    def contents(self, job: ExportJob) -> Iterator[Bytes | bytes]:
        size = written_size(self.result, self.spec)
        for numbers in numbered_objects(self.result, self.spec.objects, job.span):
            picture = rescaled(numbers.astype(np.uint8), size, smooth=False)
            yield picture if self.spec.form == "indices" else encode_indexed_png(picture)
