"""A finished segmentation, and what can be made of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segcore.formats.stored import StoredResult
from segcore.progress import ProgressCallback
from segcore.results.exports.run import run_export
from segcore.results.exports.spec import ExportSpec, parse_spec
from segcore.results.exports.workflow import checked_writer


class Result(StoredResult):
    """A stored result with its exports."""

    def check(self, spec: ExportSpec) -> None:
        """Raise ResultError if the manifest alone shows that an export cannot be made."""
        checked_writer(self, spec)

    def export(
        self,
        spec: ExportSpec | Mapping[str, Any],
        path: str | Path,
        progress: ProgressCallback | None = None,
        *,
        cores: int | None = None,
    ) -> Path:
        """Write an export to `path`, which appears only once it is complete."""
        return run_export(self, parse_spec(spec), Path(path), progress, cores)
