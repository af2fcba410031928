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
_LONGEST_REST = 5.0
_REFUSAL_SECONDS = 0.5


class Pacer:
    """Leaves a rest between one tenant's costly bodies, in which others are served.

    Parsing holds the interpreter's lock, so no thread would spare other requests the wait.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._rested = 0.0

    async def wait(self, turn: "Turn") -> None:
        """Return when the caller may parse. All that it does until its next wait is timed."""
        turn.give_up()
        await self._lock.acquire()
        try:
            await asyncio.sleep(self._rested - time.monotonic())
            await turn.take()
        finally:
            asyncio.get_running_loop().call_soon(self._rest, time.monotonic(), time.thread_time())

    def _rest(self, began: float, cpu_began: float) -> None:
        clock, cpu = time.monotonic(), time.thread_time() - cpu_began
        # The longer a parse stops everything, the rarer it must be.
        self._rested = clock + min(_LONGEST_REST, max(4 * (clock - began), 200 * cpu**2))
        self._lock.release()


class Share:
    """What one tenant's requests have between them. Only the event loop uses it."""

    def __init__(self) -> None:
        self.open = 0
        self.unsent = 0
        """Bytes of answers that wait in memory for their callers to read them."""
        self.reading, self.writing = asyncio.Semaphore(_WORKING), asyncio.Semaphore(_WORKING)
        self.entrance = asyncio.Lock()
        self.threads = CapacityLimiter(_SIDE_THREADS)
        """For short calls that are made over and over, as for an upload or an event stream."""
        self.small_json, self.large_json = Pacer(), Pacer()
        self._json_bytes = 0
        self._json_freed = asyncio.Event()

    async def before_refusal(self) -> None:
        """A flood that is refused at once only comes back the sooner."""
        if self.open > 2 * THREADS_A_TENANT:
            await asyncio.sleep(_REFUSAL_SECONDS)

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


class Turn:
    """A request's place among those that are worked on. It is given up for every long wait."""

    def __init__(self, share: Share, reads: bool) -> None:
        self.share = share
        self._places = share.reading if reads else share.writing
        self._held = False

    async def take(self) -> None:
        await self._places.acquire()
        self._held = True
        # One at a time: another tenant's request waits for all that is ready at each of its stages.
        async with self.share.entrance:
            await asyncio.sleep(0)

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
