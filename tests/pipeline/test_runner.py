import os
import signal
import subprocess
import sys
import tempfile
import threading

import psutil
import pytest

from segcore.errors import VideoError
from segcore.pipeline import runner
from segcore.pipeline.runner import run_workflow
from tests.pipeline.workflows import Squares, Total


class Stop(Exception):
    pass


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.fixture
def eager(monkeypatch):
    """Start processes however short the work is."""
    monkeypatch.setattr(runner, "_START_SECONDS", 0)


def squares_and_makers(workflow, **options):
    with run_workflow(workflow, **options) as output:
        rows = [line.split() for line in (output / "squares").read_text().splitlines()]
    return [int(row[0]) for row in rows], {int(row[1]) for row in rows}


@pytest.mark.parametrize("cores", [1, 3])
def test_short_work_stays_in_this_process_and_reports_each_frame_here(cores, scratch):
    reports = []

    def progress(now):
        assert threading.current_thread() is threading.main_thread()
        reports.append(now)

    found = squares_and_makers(Squares(), cores=cores, progress=progress)
    assert found == ([0, 1, 4, 9], {os.getpid()})
    assert [now.frames_done for now in reports] == [*range(1, 41), 40]
    fractions = [now.fraction for now in reports]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert not list(scratch.iterdir())


def test_a_nested_workflow_feeds_the_outer_one():
    with run_workflow(Total(), cores=2) as output:
        assert {path.name: path.read_text() for path in output.iterdir()} == {"total": "14"}


@pytest.mark.parametrize("cores", [1, 2])
def test_an_error_in_a_step_or_the_callback_ends_the_work(cores, scratch):
    def cancel(now):
        raise Stop

    with pytest.raises(VideoError, match="A bad frame"):
        squares_and_makers(Squares(fails=2), cores=cores)
    with pytest.raises(Stop):
        squares_and_makers(Squares(count=1000, pause=0.01), cores=cores, progress=cancel)
    assert not list(scratch.iterdir())


@pytest.mark.slow
def test_long_work_is_shared_with_processes_that_end_with_it(eager):
    makers = set()

    def until_shared(now):
        for path in runner.Path(tempfile.gettempdir()).glob("segcore-*/square-*/square"):
            makers.update(int(word) for word in path.read_text().split()[1:])
        children = {child.pid for child in psutil.Process().children()}
        if len(makers & children) == 2:
            raise Stop

    before = psutil.Process().children()
    with pytest.raises(Stop):
        squares_and_makers(Squares(count=2000, pause=0.05), cores=3, progress=until_shared)
    assert psutil.Process().children() == before


@pytest.mark.slow
def test_the_step_of_a_killed_process_is_run_again(eager, caplog):
    def wait_for_the_loss(now):
        threading.Event().wait(0 if caplog.records else 0.05)

    workflow = Squares(count=60, home=os.getpid())
    found = squares_and_makers(workflow, cores=2, progress=wait_for_the_loss)
    assert found == ([index**2 for index in range(60)], {os.getpid()})
    assert "ended early" in caplog.text


def test_free_memory_bounds_the_processes(eager, monkeypatch):
    monkeypatch.setattr(runner, "free_memory", lambda: 1000)
    monkeypatch.setattr(runner, "StepProcess", None)
    assert squares_and_makers(Squares(count=20), cores=8)[1] == {os.getpid()}


SCRIPT = """
from segcore.pipeline import runner
from tests.pipeline.workflows import Squares

runner._START_SECONDS = 0
print("top", flush=True)
report = lambda now: now.frames_done == 100 and print("running", flush=True)
with runner.run_workflow(Squares(count=1000, pause=0.02), cores=2, progress=report):
    pass
"""


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_script_without_a_guard_runs_once_and_cleans_up_on_a_signal(number, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "scratch").mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "scratch"), "PYTHONPATH": os.getcwd()}  # noqa: PTH109
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as script:
        assert [script.stdout.readline() for _ in range(2)] == ["top\n", "running\n"]
        (child,) = psutil.Process(script.pid).children()
        script.send_signal(number)
        assert script.stdout.read() == ""
    assert script.returncode == -number
    assert not child.is_running() and not list((tmp_path / "scratch").iterdir())
