"""Run an export, and put its file in place only when it is whole."""

import shutil
from pathlib import Path

from segcore.errors import ResultError
from segcore.formats.manifest import MANIFEST, SUPERVOXELS
from segcore.formats.objects import OBJECTS
from segcore.formats.stored import StoredResult
from segcore.pipeline.runner import run_workflow
from segcore.progress import ProgressCallback
from segcore.results.exports.spec import ExportSpec
from segcore.results.exports.workflow import ExportWorkflow, checked_writer


def run_export(
    result: StoredResult,
    spec: ExportSpec,
    path: Path,
    progress: ProgressCallback | None,
    cores: int | None = None,
) -> Path:
    """Write to `path`. A zip's files go into a folder instead if `path` has no suffix."""
    writer = checked_writer(result, spec)
    as_folder = spec.media_type == "application/zip" and (path.is_dir() or not path.suffix)
    suffix = Path(spec.file_name).suffix
    if not as_folder and path.suffix.lower() != suffix:
        raise ResultError(
            "bad_destination", f"This export's name must end in {suffix}; got {path}."
        )
    _check_overwrite(result, path, as_folder)
    if writer.needs_source:
        result.source.locate()
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with run_workflow(
        ExportWorkflow(spec=spec),
        result=result,
        progress=progress,
        cores=cores,
        scratch=target.parent,
    ) as output:
        if as_folder:
            shutil.unpack_archive(output / spec.file_name, output / "files")
        (output / ("files" if as_folder else spec.file_name)).replace(target)
    return path


def _check_overwrite(result: StoredResult, path: Path, as_folder: bool) -> None:
    needed, objects = [result.source.path], None
    if result.place is not None:
        needed += [result.place / name for name in (MANIFEST, SUPERVOXELS, *result.manifest.files)]
        objects = (result.place / OBJECTS).resolve()
    if path.suffix == ".zip" and path.resolve().parent == objects:
        fault = "would be taken for one of the result's objects"
    elif not path.exists():
        return
    elif any(file and file.exists() and file.samefile(path) for file in needed):
        fault = "is the source or a file of the result itself"
    elif as_folder and (path.is_file() or any(path.iterdir())):
        fault = "must be a new or empty folder, or end in .zip"
    elif not as_folder and not path.is_file():
        fault = "is not a file"
    else:
        return
    raise ResultError("bad_destination", f"{path} {fault}. Choose another name.")
