"""Compile the kernels of results and exports ahead of the first job."""

from pathlib import Path
from tempfile import TemporaryDirectory

from segcore.objects.matting import warm as matting
from segcore.results.exports.spec import parse_spec
from segcore.results.result import Result
from segcore.results.styles import warm as styles


def warm_up(result: Result) -> None:
    """Run the exports on a tiny result of a few frames, whose source is still there."""
    matting.warm_up()
    styles.warm_up()
    with TemporaryDirectory() as folder:
        for kind in ("coco", "coordinates", "flow", "svg", "tracks"):
            spec = parse_spec({"kind": kind})
            result.export(spec, Path(folder) / spec.file_name, cores=1)
