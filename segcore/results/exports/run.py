"""Run an export, and put its file in place only when it is whole."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from segcore.errors import ResultError
from segcore.formats.manifest import MANIFEST
from segcore.formats.stored import StoredResult
from segcore.progress import ProgressCallback
from segcore.results.exports.checks import check_export
from segcore.results.exports.coco import write_coco
from segcore.results.exports.job import ExportJob
from segcore.results.exports.matte import write_matte
from segcore.results.exports.spec import ExportSpec, RenderExport, SvgExport
from segcore.results.exports.tracks import write_tracks
from segcore.results.exports.vectors import svg_document
from segcore.results.images import encode_png
from segcore.results.styles.painter import Painter
from segcore.results.styles.palettes import FixedColours
from segcore.video.labels import labels_as_rgb


def run_export(
    result: StoredResult, spec: ExportSpec, path: Path, progress: ProgressCallback | None
) -> Path:
    """Write to `path`. A zip's files go into a folder instead if `path` has no suffix."""
    check_export(result, spec)
    as_folder = spec.media_type == "application/zip" and (path.is_dir() or not path.suffix)
    suffix = Path(spec.file_name).suffix
    if not as_folder and path.suffix.lower() != suffix:
        raise ResultError(
            "bad_destination", f"This export's name must end in {suffix}; got {path}."
        )
    _check_overwrite(result, path, as_folder)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    job = ExportJob(result, spec, progress)
    with TemporaryDirectory(prefix=".segcore-", dir=target.parent) as stage:
        partial = Path(stage) / spec.file_name
        if as_folder:
            partial.mkdir()
        with job.resources:
            _write(job, spec, partial)
        partial.replace(target)
    return path


def _check_overwrite(result: StoredResult, path: Path, as_folder: bool) -> None:
    if not path.exists():
        return
    needed = [result.source.path]
    if result.folder is not None:
        needed += [result.folder / name for name in (MANIFEST, *result.manifest.files)]
    if any(file and file.exists() and file.samefile(path) for file in needed):
        fault = "is the source or a file of the result itself"
    elif as_folder and (path.is_file() or any(path.iterdir())):
        fault = "must be a new or empty folder, or end in .zip"
    elif not as_folder and not path.is_file():
        fault = "is not a file"
    else:
        return
    raise ResultError("bad_destination", f"{path} {fault}. Choose another name.")


def _write(job: ExportJob, spec: ExportSpec, path: Path) -> None:
    match spec.kind:
        case "render":
            _write_render(job, spec, path)
        case "matte":
            write_matte(job, spec, path)
        case "labels":
            pictures = (labels_as_rgb(frame.labels) for frame in job.read(job.span, source=False))
            job.write_files(path, ".png", map(encode_png, pictures))
        case "coco":
            write_coco(job, path)
        case "svg":
            _write_svg(job, spec, path)
        case "tracks":
            write_tracks(job, path)


def _write_render(job: ExportJob, spec: RenderExport, path: Path) -> None:
    painter = Painter(job.result, spec, spec.regions)
    pictures = (
        painter.paint(frame.index, frame.labels, frame.rgb() if frame.source else None)
        for frame in job.read(job.span, painter.needs_source)
    )
    job.write_video(path, "h264", pictures, spec.audio)


def _write_svg(job: ExportJob, spec: SvgExport, path: Path) -> None:
    columns = job.result.level(spec.regions).columns
    palette = np.zeros((columns.id.max(initial=0) + 1, 3), np.uint8)
    palette[columns.id] = columns.colour
    FixedColours.chosen(spec.colours).paint(np.arange(len(palette), dtype=np.int32), palette)
    documents = (svg_document(frame.labels, palette) for frame in job.read(job.span, source=False))
    job.write_files(path, ".svg", job.ahead(map(str.encode, documents)))
