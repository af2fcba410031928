"""Progress bars on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import rich.progress


class FrameProgress(Protocol):
    """The engine's progress, or a job's."""

    @property
    def phase(self) -> str: ...
    @property
    def frames_done(self) -> int: ...
    @property
    def frames_total(self) -> int | None: ...
    @property
    def eta_seconds(self) -> float | None: ...


class Bars:
    """One bar for each step, in the order in which they begin. It is a progress callback."""

    def __init__(self, display: "rich.progress.Progress") -> None:
        self._display = display
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def __call__(self, progress: FrameProgress) -> None:
        done, total, eta = progress.frames_done, progress.frames_total, progress.eta_seconds
        detail = f"{done}/{total or '?'} frames"
        if eta and done != total:
            detail += f", {timedelta(seconds=round(eta))} left in all"
        self.show(progress.phase, done, total, detail)

    def show(self, step: str, done: float, total: float | None, detail: str = "") -> None:
        if step not in self._tasks:
            self.complete()
            self._tasks[step] = self._display.add_task(step, total=total, detail=detail)
        self._display.update(self._tasks[step], completed=done, total=total, detail=detail)

    def complete(self) -> None:
        """Fill the bars of the steps that are over."""
        for task in self._display.tasks:
            if not task.finished:
                self._display.update(task.id, completed=1, total=1, detail="")


@contextmanager
def progress_bars() -> Iterator[Bars]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description:<8}"),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}"),
    )
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as display:
        bars = Bars(display)
        yield bars
        bars.complete()
