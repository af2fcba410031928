"""A chore that repeats on its own thread."""

import logging
import threading
from collections.abc import Callable

from worker.errors import Unavailable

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
            except Unavailable as error:
                if not outage:
                    logger.warning(str(error), extra={"cause": error.cause})
                outage = True
            except Exception:
                logger.exception("a background chore failed")
            if (sooner or until).wait(seconds) and sooner:
                sooner.clear()

    threading.Thread(target=loop, daemon=True).start()
