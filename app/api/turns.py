"""Each tenant's share of an API process, so that a flood of requests delays only its own."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import CapacityLimiter

_WORKING = 12
"""Of a tenant's reading requests, and again of its writing ones. The rest wait in order."""
_SIDE_THREADS = 3
THREADS_A_TENANT = 2 * _WORKING
MAX_OPEN = 1000
_JSON_BYTES = 96 * 2**20


class Share:
    """What one tenant's requests have between them. Only the event loop uses it."""

    def __init__(self) -> None:
        self.open = 0
        self.unsent = 0
        """Bytes of answers that wait in memory for their callers to read them."""
        self.reading, self.writing = asyncio.Semaphore(_WORKING), asyncio.Semaphore(_WORKING)
        self.threads = CapacityLimiter(_SIDE_THREADS)
        """For short calls that are made over and over, as for an upload or an event stream."""
        self._json_bytes = 0
        self._json_freed = asyncio.Event()
        self._parser_free = 0.0

    @asynccontextmanager
    async def json_room(self, size: int) -> AsyncIterator[None]:
        """Wait until the tenant's other JSON bodies leave room in memory for this one."""
        while size and self._json_bytes + size > _JSON_BYTES:
            await self._json_freed.wait()
        self._json_bytes += size
        try:
            yield
        finally:
            self._json_bytes -= size
            if size:
                self._json_freed.set()
                self._json_freed.clear()

    async def pace(self, seconds: float) -> None:
        """Wait to parse a body, and keep the tenant's next one back for this long.

        Parsing holds the interpreter's lock, so no thread would spare other requests the wait.
        """
        clock = time.monotonic()
        start = max(clock, self._parser_free)
        self._parser_free = start + seconds
        await asyncio.sleep(start - clock)


class Turn:
    """A request's place among those that are worked on. It is given up for every long wait."""

    def __init__(self, share: Share, reads: bool) -> None:
        self.share = share
        self._places = share.reading if reads else share.writing
        self._held = False

    async def take(self) -> None:
        await self._places.acquire()
        self._held = True

    def give_up(self) -> None:
        if self._held:
            self._held = False
            self._places.release()

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        held = self._held
        self.give_up()
        yield
        if held:
            await self.take()
