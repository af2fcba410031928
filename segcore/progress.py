"""What a running segmentation or export tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from segcore._util.arrays import Bytes

Phase = Literal["track", "finish", "export"]


@dataclass(frozen=True)
class Progress:
    """Sent at least once for each frame. An exception from the callback cancels the run."""

    phase: Phase
    frames_done: int
    """Within this phase."""
    frames_total: int | None
    """None while the length is unknown."""
    fraction: float | None
    """Of the whole run, 0 to 1."""
    eta_seconds: float | None
    preview: Callable[[], Bytes] | None = None
    """Paints the latest frame's regions as a small (H, W, 3) RGB picture."""


ProgressCallback = Callable[[Progress], None]
