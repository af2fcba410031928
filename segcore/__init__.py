"""Split a video into regions that keep their identity and outline over time."""

from importlib import import_module
from typing import TYPE_CHECKING

from segcore.errors import SegcoreError
from segcore.version import __version__

if TYPE_CHECKING:
    from segcore.client.client import Client
    from segcore.objects.prompts import Prompts
    from segcore.params import Params
    from segcore.progress import Progress
    from segcore.results.result import Result
    from segcore.run import segment_video
    from segcore.stream import segment

__all__ = [
    "Client",
    "Params",
    "Progress",
    "Prompts",
    "Result",
    "SegcoreError",
    "__version__",
    "segment",
    "segment_video",
]

# Imported on first use: numba and OpenCV take a second to load, which `--help` should not pay.
_HOMES = {
    "Client": "segcore.client.client",
    "Prompts": "segcore.objects.prompts",
    "Params": "segcore.params",
    "Progress": "segcore.progress",
    "Result": "segcore.results.result",
    "segment": "segcore.stream",
    "segment_video": "segcore.run",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'segcore' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
