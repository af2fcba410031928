"""A chore that repeats on its own thread."""

import logging
import threading
from collections.abc import Callable

from worker.errors import Unavailable, is_disk_full
from worker.stores.object_store import StorageRefused

logger = logging.getLogger(__name__)


def repeat(
    chore: Callable[[], None],
    seconds: float,
    until: threading.Event,
    sooner: threading.Event | None = None,
) -> None:
    """Call `chore` now and then every so often, whatever it raises. An outage is logged once.

    Setting `sooner` ends a pause early.
    """

    def loop() -> None:
        outage = False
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
            if (sooner or until).wait(seconds) and sooner:
                sooner.clear()

    threading.Thread(target=loop, daemon=True).start()
