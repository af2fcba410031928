"""Which steps of a workflow are ready, and how far it has come."""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from segcore._util.arrays import Bytes
from segcore.pipeline.steps import Step
from segcore.progress import Phase, Progress, ProgressCallback

_LEAST_TIMED = 3  # Reports before their pace is believed.


class Schedule:
    """The steps of one workflow, from planned to finished. One thread uses it."""

    def __init__(self, steps: Iterable[Step], progress: ProgressCallback | None = None) -> None:
        self.steps: dict[str, Step] = {}
        self._progress = progress
        self._order: dict[str, int] = {}
        self._unmet: dict[str, int] = {}
        self._waiting: defaultdict[str, list[str]] = defaultdict(list)
        self._ready: list[tuple[bool, int, str]] = []
        self._finished: set[str] = set()
        self._done: Counter[str] = Counter()
        self._phase_done: Counter[Phase] = Counter()
        self._phase_total: Counter[Phase] = Counter()
        self._fraction = 0.0
        self._phase: Phase | None = None
        self._preview: Callable[[], Bytes] | None = None
        self._start = (0.0, 0.0, 0.0)
        self._add(steps)

    @property
    def ready(self) -> int:
        return len(self._ready)

    def take(self) -> Step:
        """The ready step that should run first."""
        return self.steps[heapq.heappop(self._ready)[2]]

    def put_back(self, step: Step) -> None:
        heapq.heappush(self._ready, (not step.urgent, self._order[step.name], step.name))

    def report(self, step: Step, done: int, preview: Callable[[], Bytes] | None = None) -> None:
        """Tell the caller of each frame that a step has newly done."""
        self._preview = preview or self._preview
        for _ in range(self._done[step.name], min(done, step.frames)):
            self._done[step.name] += 1
            self._phase_done[step.phase] += 1
            self._fraction += step.weight / step.frames
            if self._phase_done.total() == _LEAST_TIMED:  # By now the kernels are loaded.
                self._start = self._fraction, time.monotonic(), time.process_time()
            self._phase = step.phase
            self._tell(min(self._fraction, 0.999))

    def finish(self, step: Step, planned: Iterable[Step]) -> None:
        self.report(step, step.frames)
        self._fraction += 0 if step.frames else step.weight
        self._finished.add(step.name)
        for name in self._waiting.pop(step.name, []):
            self._unmet[name] -= 1
            if not self._unmet[name]:
                self.put_back(self.steps[name])
        self._add(planned)

    def close(self) -> None:
        """Call this when no step is ready or running."""
        if self._waiting:
            raise RuntimeError(f"steps wait for others that never run: {sorted(self._waiting)}")
        self._tell(1.0)

    def cpu_seconds_left(self) -> float:
        """Going by this process's pace; 0 until that is known."""
        if self._phase_done.total() < 3 * _LEAST_TIMED:
            return 0
        return self._left(time.process_time() - self._start[2], self._fraction) or 0

    def _left(self, spent: float, fraction: float) -> float | None:
        gained = fraction - self._start[0]
        return spent * (1 - fraction) / gained if self._start[1] and gained > 0 else None

    def _add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.name in self.steps:
                raise RuntimeError(f"step {step.name} is planned twice")
            self.steps[step.name], self._order[step.name] = step, len(self._order)
            self._phase_total[step.phase] += step.frames
            unmet = set(step.needs) - self._finished
            self._unmet[step.name] = len(unmet)
            for name in unmet:
                self._waiting[name].append(step.name)
            if not unmet:
                self.put_back(step)

    def _tell(self, fraction: float) -> None:
        if self._progress and (phase := self._phase):
            eta = self._left(time.monotonic() - self._start[1], fraction)
            done, total = self._phase_done[phase], self._phase_total[phase]
            self._progress(Progress(phase, done, total, fraction, eta, self._preview))
