"""Saving a job's files. None is put in place until it has arrived whole."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from segcore.client.models.jobs import Artefact, Job
from segcore.client.models.objects import TrackedObject
from segcore.client.transport import ServiceError, TransferCallback, Transport
from segcore.formats.destination import replacing_result
from segcore.formats.manifest import MANIFEST, SUPERVOXELS
from segcore.formats.objects import OBJECTS


def save_result(
    transport: Transport,
    job: Job,
    objects: Sequence[TrackedObject],
    folder: Path,
    progress: TransferCallback | None,
) -> list[Path]:
    """A segmentation, as the folder that the library would have made."""
    names = [_name(artefact) for artefact in job.artefacts]
    names += [SUPERVOXELS] * ("supervoxels" in job.params["outputs"])
    masks = [tracked.file for tracked in objects if tracked.file]
    with replacing_result(folder, None, set(names) - {MANIFEST}) as stage:
        for artefact in job.artefacts:
            _fetch(transport, artefact, stage, progress)
        if SUPERVOXELS in names:
            _fetch_supervoxels(transport, job, stage / SUPERVOXELS, progress)
        saved = save_files(transport, masks, folder / OBJECTS, progress) if masks else []
    return [*(folder / name for name in names), *saved]


def save_files(
    transport: Transport, files: Sequence[Artefact], folder: Path, progress: TransferCallback | None
) -> list[Path]:
    """Each replaces any file of its name."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".segcore-", dir=folder) as scratch:
        arrived = [_fetch(transport, file, Path(scratch), progress) for file in files]
        return [path.replace(folder / path.name) for path in arrived]


def _fetch(
    transport: Transport, artefact: Artefact, folder: Path, progress: TransferCallback | None
) -> Path:
    path = folder / _name(artefact)
    transport.fetch(artefact.url, path, progress)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != artefact.sha256:
            raise _damaged(path)
    return path


def _fetch_supervoxels(
    transport: Transport, job: Job, path: Path, progress: TransferCallback | None
) -> None:
    """A job does not list this file and its SHA-256, so the zip's own sums are checked."""
    transport.fetch(f"v1/jobs/{job.id}/artefacts/{SUPERVOXELS}", path, progress)
    try:
        with ZipFile(path) as archive:
            if archive.testzip():
                raise _damaged(path)
    except BadZipFile:
        raise _damaged(path) from None


def _name(artefact: Artefact) -> str:
    return Path(artefact.name).name


def _damaged(path: Path) -> ServiceError:
    return ServiceError("damaged_download", f"{path.name} arrived damaged.")
