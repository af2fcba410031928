"""Run an export, and put its file in place only when it is whole."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

from segcore.errors import ResultError
from segcore.formats.manifest import MANIFEST
from segcore.formats.stored import StoredResult
from segcore.progress import Progress, ProgressCallback
from segcore.results.exports.spec import ExportSpec
from segcore.results.exports.workflow import ExportWorkflow, checked_writer


def run_export(
    result: StoredResult, spec: ExportSpec, path: Path, progress: ProgressCallback | None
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
    with TemporaryDirectory(prefix=".segcore-", dir=target.parent) as stage:
        partial = _run(ExportWorkflow(spec=spec), result, Path(stage), progress) / spec.file_name
        if as_folder:
            with ZipFile(partial) as archive:
                partial = Path(stage) / "files"
                archive.extractall(partial)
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


def _run(
    workflow: ExportWorkflow, result: StoredResult, stage: Path, progress: ProgressCallback | None
) -> Path:
    steps, done = list(workflow.first_steps()), 0
    total = len(result.span(workflow.spec.first_frame, workflow.spec.last_frame))
    for step in steps:
        (stage / step.name).mkdir()

        def report(frames: int, before: int = done, most: int = step.frames) -> None:
            if progress and (frames := min(frames, most)):
                progress(Progress("export", before + frames, total, (before + frames) / total, 0))

        workspace: Any = SimpleNamespace(
            folder=stage / step.name,
            source=result.source._location,
            open=lambda name, file: (stage / name / file).open("rb"),
            open_result=result.open_file,
            report=report,
        )
        steps += workflow.run(step, workspace)
        done += step.frames
    return stage / steps[-1].name
