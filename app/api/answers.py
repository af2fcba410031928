"""Limits on answers, for callers who ask and do not read."""

from typing import Self

import anyio
from starlette.types import Message, Send

from app.api.bodies import STALL_SECONDS
from app.api.problems import Refusal
from app.api.turns import Turn

MAX_UNSENT = 256 * 2**20
_PIECE = 2**18


class Answer:
    """One request's answer. The application writes it through `send`.

    The server would take a body of any size into its buffer, and keep it while the connection
    lasts. So a large one is handed over in pieces, and counts against its tenant meanwhile.
    """

    def __init__(self, turn: Turn, send: Send) -> None:
        self._turn, self._send = turn, send
        self._start: Message | None = None
        self._counted = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._turn.share.unsent -= self._counted

    async def send(self, message: Message) -> None:
        self._turn.give_up()  # A download or a stream can last for hours.
        if message["type"] == "http.response.start":
            self._start = message  # Kept back, so that the answer can still become a refusal.
            return
        body = message.get("body", b"")
        if self._start:
            self._count(len(body))
            await self._send(self._start)
            self._start = None
        if len(body) <= _PIECE:
            return await self._send(message)
        for start in range(0, len(body), _PIECE):
            more = start + _PIECE < len(body) or message.get("more_body", False)
            with anyio.fail_after(STALL_SECONDS):
                await self._send(
                    {**message, "body": body[start : start + _PIECE], "more_body": more}
                )

    def _count(self, size: int) -> None:
        share = self._turn.share
        if size > _PIECE:
            if share.unsent > MAX_UNSENT:
                raise Refusal(429, "too_many_requests", "Too many of your answers lie unread.")
            share.unsent += size
            self._counted = size
