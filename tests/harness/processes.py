"""Real processes for tests and benchmarks."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import suppress

import psutil

_RUNNER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 16
_PORTS = list(range(12000 + _RUNNER, 32000, 16))
random.SystemRandom().shuffle(_PORTS)


def wait_for(condition, seconds=240, pause=0.1):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s: {condition}"
        time.sleep(pause)
    return value


def free_port():
    """No other test gets it, nor an outgoing connection: it stays free while its server is down."""
    while True:
        port = _PORTS.pop()
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """A command in a process group of its own, which can be killed and started again."""

    def __init__(self, command, env, log, **options):
        self.command, self.log, self._options = [str(part) for part in command], log, options
        own = {k: v for k, v in os.environ.items() if not k.startswith(("SEGCORE_", "AWS_"))}
        self.env = own | {name: str(value) for name, value in env.items()}
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
                **self._options,
            )

    def signal(self, number):
        """Signal the process and all that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        if self.popen.returncode is None:
            self.signal(signal.SIGKILL)
            self.popen.wait()

    def descendants(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def events(self, message="", **facts):
        """Its JSON log lines whose message starts so, and which have these facts."""
        lines = self.log.read_text().splitlines(keepends=True)
        events = [json.loads(line) for line in lines if line[:1] + line[-2:] == "{}\n"]
        return [
            e for e in events if e["message"].startswith(message) and facts.items() <= e.items()
        ]
