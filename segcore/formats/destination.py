"""Put a result's files into a folder as one step, beside whatever else the folder holds."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from segcore.errors import ResultError
from segcore.formats.manifest import LABELS, MANIFEST, VIDEO, Manifest
from segcore.formats.objects import Objects, object_file, object_names

_STAGE = ".segcore-partial"
# Lists our files while there is no manifest to do so, in case the process dies just then.
_JOURNAL = ".segcore-replacing"


def check_destination(
    out: Path, source: Path | None, names: Iterable[str] = (LABELS, VIDEO)
) -> None:
    """Refuse a folder in which a result with these files would destroy something else."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise ResultError("bad_destination", f"{nearest} is a file; a result needs a folder.")
    ours = _earlier_files(out)
    for name in sorted({MANIFEST, *names, *ours}):
        path = out / name
        if source and path.exists() and path.samefile(source):
            message = f"The result would replace its own source, {path}. Choose another folder."
            raise ResultError("bad_destination", message)
        if path.exists() and name not in ours:
            message = f"{path} is not part of an earlier result. Move it, or choose another folder."
            raise ResultError("bad_destination", message)


@contextmanager
def replacing_result(out: Path, source: Path | None, names: Iterable[str]) -> Iterator[Path]:
    """Give a folder to write the manifest and `names` in, then swap them for any earlier result.

    A failure leaves the earlier result whole. Whenever `out` has a manifest, its files match it.
    Objects stay if they are of the same footage, since they do not depend on the regions.
    """
    names = [*names, MANIFEST]
    check_destination(out, source, names)
    stage = out / _STAGE
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
        earlier = _earlier_files(out)
        (stage / _JOURNAL).write_text(json.dumps(sorted({*earlier, *names})))
        (stage / _JOURNAL).replace(out / _JOURNAL)
        for name in (MANIFEST, *earlier):
            (out / name).unlink(missing_ok=True)
        for name in names:
            (stage / name).replace(out / name)
        (out / _JOURNAL).unlink()
        _remove_foreign_objects(out)
    finally:
        shutil.rmtree(stage)


def _earlier_files(out: Path) -> set[str]:
    if (out / _JOURNAL).is_file():
        return {Path(name).name for name in json.loads((out / _JOURNAL).read_text())}
    with suppress(FileNotFoundError, IsADirectoryError, ResultError):
        manifest = Manifest.parse((out / MANIFEST).read_bytes())
        return {MANIFEST, *manifest.files, manifest.supervoxels or MANIFEST}
    return set()


def _remove_foreign_objects(out: Path) -> None:
    if names := object_names(out):
        manifest = Manifest.parse((out / MANIFEST).read_bytes())
        for name in names:
            with suppress(ResultError):  # Then the file is not one of ours.
                if not Objects(manifest, lambda file: (out / file).open("rb"), [name]).names:
                    (out / object_file(name)).unlink()
