"""Limits on answers, for callers who ask and do not read."""

from typing import Self

import anyio
from starlette.types import Message, Send

from app.api.bodies import STALL_SECONDS
from app.api.problems import Refusal, respond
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
            if message["status"] >= 400:
                await self._turn.share.before_refusal()
            self._start = message  # Kept back, so that the answer can still become a refusal.
            return
        body, share = message.get("body", b""), self._turn.share
        if self._start:
            start, self._start = self._start, None
            if len(body) > _PIECE and not message.get("more_body"):
                if share.unsent > MAX_UNSENT:
                    return await self._refuse()
                share.unsent += len(body)
                self._counted = len(body)
            await self._send(start)
        if len(body) <= _PIECE:
            return await self._send(message)
        for place in range(0, len(body), _PIECE):
            piece, more = body[place : place + _PIECE], place + _PIECE < len(body)
            with anyio.fail_after(STALL_SECONDS):
                await self._send(
                    {**message, "body": piece, "more_body": more or message.get("more_body", False)}
                )

    async def _refuse(self) -> None:
        """Not by raising: the application believes that its answer has begun."""
        problem = respond(Refusal(429, "too_many_requests", "Too many of your answers lie unread."))
        await self._send(
            {"type": "http.response.start", "status": 429, "headers": problem.raw_headers}
        )
        await self._send({"type": "http.response.body", "body": problem.body})
