"""Compile the kernels of results and exports ahead of the first job."""

from pathlib import Path
from tempfile import TemporaryDirectory

from segcore.results.exports.spec import parse_spec
from segcore.results.result import Result


def warm_up(result: Result) -> None:
    """Run each kind of export on a tiny result of a few frames, whose source is still there."""
    click = {"x": 0, "y": 0}
    others = [{"kind": kind} for kind in ("coco", "svg", "tracks")]
    wanted = [{"kind": "render", "style": "cartoon"}, {"kind": "matte", "clicks": [click]}, *others]
    with TemporaryDirectory() as folder:
        for spec in map(parse_spec, wanted):
            result.export(spec, Path(folder) / spec.file_name)
