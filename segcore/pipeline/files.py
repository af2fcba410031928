"""What steps read and write through their workspace."""

from typing import BinaryIO, TypeVar

from segcore._util import serialization
from segcore.formats.manifest import MANIFEST, Manifest
from segcore.formats.stored import StoredResult
from segcore.pipeline.steps import Workspace

_Value = TypeVar("_Value")

_last_manifest: list[tuple[str, Manifest]] = []


def open_result(workspace: Workspace) -> StoredResult:
    """The result that a workflow reads. Its source is looked for only when it is read."""
    known = [manifest for key, manifest in _last_manifest if key == workspace.result_key]
    if not known:  # An hour's manifest takes half a second to parse: too long for every step.
        with workspace.open_result(MANIFEST) as file:
            known = [Manifest.parse(file.read())]
        _last_manifest[:] = [(workspace.result_key, known[0])]
    try:
        source = workspace.source
    except Exception as error:
        fault = error

        def source() -> BinaryIO:
            raise fault

    return StoredResult(known[0], workspace.open_result, source, workspace.object_names)


def read(workspace: Workspace, step: str, file: str, kind: type[_Value]) -> _Value:
    """What a finished step stored with `write`."""
    with workspace.open(step, file) as opened:
        return serialization.loads(kind, opened.read())


def write(workspace: Workspace, file: str, value: object) -> None:
    """Store dataclasses of arrays, as `serialization.pack` takes them, for later steps."""
    (workspace.folder / file).write_bytes(serialization.dumps(value))
