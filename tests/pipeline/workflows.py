"""Small workflows, in a module that the runner's processes can import."""

import os
import signal
import time

from segcore.errors import VideoError
from segcore.params.group import Group
from segcore.pipeline.nesting import Nested
from segcore.pipeline.steps import Step


class Squares(Group):
    """Squares numbers in steps of ten frames, and lists them with the process that made each."""

    count: int = 4
    pause: float = 0
    fails: int | None = None
    home: int | None = None
    """Any process but this one is killed."""

    def first_steps(self):
        return [
            Step(kind="list", phase="export", needs=self._names(), output=True),
            Step(kind="plan", phase="export"),
        ]

    def _names(self):
        return tuple(f"square-{index}" for index in range(self.count))

    def run(self, step, workspace):
        if step.kind == "plan":
            share = {"phase": "export", "frames": 10, "weight": 1 / self.count}
            return [Step(kind="square", index=index, **share) for index in range(self.count)]
        if step.kind == "list":
            with (workspace.folder / "squares").open("wb") as out:
                for name in self._names():
                    with workspace.open(name, "square") as file:
                        out.write(file.read())
            return []
        (workspace.folder / "square").write_text(f"{step.index**2} {os.getpid()}\n")
        if step.index == self.fails:
            raise VideoError("damaged", "A bad frame.")
        if self.home not in (None, os.getpid()):
            os.kill(os.getpid(), signal.SIGKILL)
        for done in range(1, 11):
            time.sleep(self.pause)
            workspace.report(done)
        return []


class Total(Group):
    def _squares(self):
        return Nested("squares", Squares(), 0.9)

    def first_steps(self):
        needs = (self._squares().name_of("list-0"),)
        add = Step(kind="add", phase="export", needs=needs, weight=0.1, output=True)
        return [add, *self._squares().first_steps()]

    def run(self, step, workspace):
        if step.kind.startswith("squares."):
            return self._squares().run(step, workspace)
        with workspace.open(step.needs[0], "squares") as file:
            total = sum(int(line.split()[0]) for line in file)
        (workspace.folder / "total").write_text(str(total))
        return []
