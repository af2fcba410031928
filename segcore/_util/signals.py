"""Cleaning up before the process ends on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FATAL = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the block before they end the process.

    A signal that the program handles or ignores is left to it.
    """
    caught: list[int] = []

    def unwind(number: int, _: object) -> None:
        caught.append(number)
        if len(caught) == 1:
            raise SystemExit(128 + number)

    on_main = threading.current_thread() is threading.main_thread()
    ours = [one for one in _FATAL if on_main and signal.getsignal(one) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])
