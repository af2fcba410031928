"""Chores that repeat on threads of their own."""

import logging
import threading
from collections.abc import Callable, Sequence

from worker.errors import Unavailable, is_disk_full
from worker.stores.job_store import JobStore
from worker.stores.object_store import StorageRefused

logger = logging.getLogger(__name__)

_RECONNECT_SECONDS = 1


def repeat(
    chore: Callable[[], None],
    seconds: float,
    until: threading.Event,
    sooner: threading.Event | None = None,
    at_once: bool = True,
) -> None:
    """Call `chore` every so often, whatever it raises. An outage is logged once.

    Setting `sooner` ends a pause early.
    """

    def pause() -> None:
        if (sooner or until).wait(seconds) and sooner:
            sooner.clear()

    def loop() -> None:
        outage = False
        if not at_once:
            pause()
        while not until.is_set():
            try:
                chore()
                outage = False
            except Exception as error:
                if not (isinstance(error, Unavailable | StorageRefused) or is_disk_full(error)):
                    logger.exception("a background chore failed")
                elif not outage:
                    logger.warning(str(error), extra={"cause": repr(error.__cause__)})
                outage = True
            pause()

    threading.Thread(target=loop, daemon=True).start()


def wake_on_change(
    store: JobStore, indexes: Sequence[str], until: threading.Event, sooner: threading.Event
) -> None:
    """Set `sooner` whenever an index may have gained a member, so that a chore can poll slowly."""

    def listen() -> None:
        while not until.is_set():
            for _ in store.watch(indexes):
                sooner.set()

    repeat(listen, _RECONNECT_SECONDS, until)
