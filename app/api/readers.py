"""A pool of helper processes, so that no video can crash, hang or slow the API itself."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from anyio import from_thread, to_thread
from starlette.requests import ClientDisconnect

from app.api import reading
from app.settings import Settings
from segcore.errors import VideoError
from worker.errors import Unavailable
from worker.run.child import Child, Crashed
from worker.run.reading import CACHED_RESULTS

logger = logging.getLogger(__name__)

Gone = Callable[[], Coroutine[None, None, bool]]
"""Tells whether the caller has left."""

_T = TypeVar("_T")
_WAIT_SECONDS = 60
_CALL_SECONDS = 30
_FINISH_SECONDS = 3
"""Work for a caller who has left may go on this long: stopping it costs the reader its cache."""


class _Killed(Crashed):
    """By the operator, or by the system for want of memory."""


@dataclass(eq=False)
class Reader:
    child: Child | None = None
    """None while it starts."""
    tenant: str | None = None
    """Whose call it runs, or whose call ended its process."""
    topics: deque[Hashable] = field(default_factory=lambda: deque(maxlen=CACHED_RESULTS))
    """What it worked on, the latest last."""


class ReaderQueue:
    """Who gets which reader. Tenants take turns, and so do a tenant's topics.

    A topic, such as one view of one job, stays with the reader that has its place in the video.
    """

    def __init__(self, readers: list[Reader], most_a_tenant: int) -> None:
        self._readers, self._most = readers, most_a_tenant
        self._waiting: dict[str, dict[Hashable, deque[asyncio.Future[Reader]]]] = {}

    async def take(self, tenant: str, topic: Hashable) -> Reader:
        ticket: asyncio.Future[Reader] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(tenant, {}).setdefault(topic, deque()).append(ticket)
        self._hand_out()
        try:
            return await ticket
        except asyncio.CancelledError:
            if not ticket.cancelled():
                self.give_back(ticket.result())
            raise

    def give_back(self, reader: Reader) -> None:
        if reader.tenant in self._waiting:  # Whoever came meanwhile goes first.
            topics = self._waiting[reader.tenant] = self._waiting.pop(reader.tenant)
            if reader.topics and (topic := reader.topics[-1]) in topics:
                topics[topic] = topics.pop(topic)
        reader.tenant = None
        self._hand_out()

    def _hand_out(self) -> None:
        for tenant, topics in list(self._waiting.items()):
            for topic, tickets in list(topics.items()):
                while tickets and (tickets[0].done() or self._serve(tenant, topic, tickets[0])):
                    tickets.popleft()
                if not tickets:
                    del topics[topic]
            if not topics:
                del self._waiting[tenant]

    def _serve(self, tenant: str, topic: Hashable, ticket: asyncio.Future[Reader]) -> bool:
        free = [reader for reader in self._readers if reader.child and reader.tenant is None]
        held = [reader for reader in self._readers if reader.tenant == tenant]
        if not free or len(held) >= self._most or any(r.topics[-1] == topic for r in held):
            return False
        reader = max(free, key=lambda reader: (topic in reader.topics, -len(reader.topics)))
        with suppress(ValueError):
            reader.topics.remove(topic)
        reader.tenant = tenant
        reader.topics.append(topic)
        ticket.set_result(reader)
        return True


class Readers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._readers = [Reader() for _ in range(settings.readers)]
        # However long one tenant's calls take, another finds a reader free.
        spare = len(set(settings.tenants.values())) > 1 and settings.readers > 1
        self._queue = ReaderQueue(self._readers, settings.readers - spare)

    def start(self) -> None:
        """Call it on the event loop."""
        for reader in self._readers:
            self._restart(reader)

    async def call(
        self, tenant: str, topic: Hashable, gone: Gone, function: Callable[..., _T], *args: object
    ) -> _T:
        """Run `function(*args)` in a helper. Calls on one topic run one after another.

        A helper can die of an earlier call, or be killed. So only a second death is blamed on the
        video, for which an upload is rejected.
        """
        with suppress(Crashed):
            return await self._try(tenant, topic, gone, function, args)
        try:
            return await self._try(tenant, topic, gone, function, args)
        except _Killed:
            raise Unavailable("video decoder") from None
        except Crashed as cause:
            raise VideoError("undecodable", f"The video cannot be decoded: {cause}.") from None

    async def _try(
        self,
        tenant: str,
        topic: Hashable,
        gone: Gone,
        function: Callable[..., _T],
        args: tuple[object, ...],
    ) -> _T:
        while True:
            try:
                async with asyncio.timeout(_WAIT_SECONDS):
                    reader = await self._queue.take(tenant, topic)
            except TimeoutError:
                raise Unavailable("video decoder") from None
            child = reader.child
            assert child
            try:
                if await gone():
                    raise ClientDisconnect
                if child.alive:
                    return await to_thread.run_sync(self._run, child, gone, function, args)
            finally:
                if child.alive:
                    self._queue.give_back(reader)
                else:
                    self._restart(reader)

    def _run(
        self, child: Child, gone: Gone, function: Callable[..., _T], args: tuple[object, ...]
    ) -> _T:
        began = time.monotonic()

        def watch() -> None:
            if time.monotonic() - began > _CALL_SECONDS:
                # Not the video's fault for all we know: the machine may be overloaded.
                raise Unavailable("video decoder")
            if time.monotonic() - began > _FINISH_SECONDS and from_thread.run(gone):
                raise ClientDisconnect
            if child.memory() > self._settings.max_job_memory_bytes:
                child.kill()  # At once: it may still be growing.
                raise MemoryError

        try:
            return child.call(function, *args, watch=watch)
        except MemoryError:
            child.kill()
            raise Crashed("it needed too much memory") from None
        except Crashed as error:
            raise _Killed() if child.killed else error from None

    def _restart(self, reader: Reader) -> None:
        loop, reader.child = asyncio.get_running_loop(), None

        def ready(child: Child) -> None:
            reader.child = child
            reader.topics.clear()
            self._queue.give_back(reader)

        def start() -> None:
            while not loop.is_closed():
                child = Child()
                try:
                    child.call(reading.warm, self._settings)
                    loop.call_soon_threadsafe(ready, child)
                    return
                except Exception:
                    logger.exception("a helper process could not start")
                    child.kill()
                    time.sleep(1)

        threading.Thread(target=start, daemon=True).start()
