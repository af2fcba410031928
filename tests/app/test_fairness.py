"""No tenant's requests hold up another's."""

import asyncio
import socket
import subprocess
import time
from contextlib import ExitStack
from functools import partial

import pytest
from fastapi import Response
from starlette.requests import ClientDisconnect

from app.api import readers
from app.api.answers import MAX_UNSENT, Answer
from app.api.readers import Reader, ReaderQueue
from app.api.turns import Share, Turn
from app.settings import Settings
from segcore.errors import VideoError
from tests.harness.processes import wait_for
from tests.harness.service import Client, Deployment
from worker.errors import Unavailable


async def settle():
    for _ in range(3):
        await asyncio.sleep(0)


def served_order(requests, readers=1, most=1):
    """Each request is a tenant's letter and a topic's digit. One ends at a time, oldest first."""

    async def run():
        queue, order, running = ReaderQueue([Reader(True) for _ in range(readers)], most), [], []

        async def ask(request):
            running.append(await queue.take(request[0], request))
            order.append(request)

        tasks = [asyncio.create_task(ask(request)) for request in requests.split()]
        await settle()
        while running:
            order.append("|")
            queue.give_back(running.pop(0))
            await settle()
        await asyncio.gather(*tasks)
        return " ".join(order)

    return asyncio.run(run())


def test_tenants_take_turns_and_so_do_a_tenants_topics():
    assert served_order("a1 a1 a1 a2 b1 b1") == "a1 | b1 | a2 | b1 | a1 | a1 |"


def test_a_reader_stays_free_for_another_tenant():
    assert served_order("a1 a2 a3 b1", readers=2).startswith("a1 b1 |")


def test_a_topic_waits_for_the_reader_that_has_it():
    assert served_order("a1 a1 a2", readers=2, most=2) == "a1 a2 | a1 | |"

    async def run():
        queue, used = ReaderQueue([Reader(True), Reader(True)], 2), []
        for topic in "xyyxyx":
            used.append(await queue.take("ann", topic))
            queue.give_back(used[-1])
        return [reader is used[0] for reader in used]

    assert asyncio.run(run()) == [True, False, False, True, False, True]


class EndlessChild:
    alive = True

    def call(self, function, *args, watch=None):
        while watch:
            watch()
            time.sleep(0.005)

    def memory(self):
        return 0


@pytest.mark.parametrize(
    ("limit", "error"), [("_CALL", Unavailable), ("_FINISH", ClientDisconnect)]
)
def test_work_is_stopped_when_it_takes_too_long_or_its_caller_has_left(monkeypatch, limit, error):
    monkeypatch.setattr(readers, "Child", EndlessChild)
    monkeypatch.setattr(readers, f"{limit}_SECONDS", 0.02)
    answers = iter([False])

    async def gone():
        return next(answers, True)

    async def run():
        pool = readers.Readers(Settings())
        pool.start()
        await pool.call("ann", "topic", gone, print)

    with pytest.raises(error):
        asyncio.run(run())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("deaths", "outcome"),
    [("SEGV", "read"), ("KILL KILL", "unavailable"), ("SEGV SEGV", "cannot be decoded")],
)
def test_only_a_second_crash_is_blamed_on_the_video(monkeypatch, tmp_path, deaths, outcome):
    monkeypatch.setattr(readers.reading, "warm", id)
    monkeypatch.chdir(tmp_path)
    # Each call makes the next folder, and then ends the reader that runs it.
    script = f"for s in {deaths}; do mkdir $s$((n += 1)) && kill -$s $PPID && exit; done; echo read"

    async def run():
        pool, gone = readers.Readers(Settings(readers=1)), partial(asyncio.sleep, 0, False)
        pool.start()
        try:
            return await pool.call("ann", "topic", gone, subprocess.getoutput, script)
        except (Unavailable, VideoError) as error:
            return str(error)

    assert outcome in asyncio.run(run())


def test_a_request_that_waits_lets_the_tenants_others_go_ahead():
    async def run():
        share = Share()
        turns = []
        while not share.reading.locked():
            turns.append(Turn(share, reads=True))
            await turns[-1].take()
        late = asyncio.create_task(Turn(share, reads=True).take())
        await Turn(share, reads=False).take()
        await settle()
        assert not late.done()
        async with turns[0].waiting():
            await late
            turns[1].give_up()

    asyncio.run(asyncio.wait_for(run(), 10))


@pytest.mark.slow
def test_a_flood_of_frames_waits_for_others_and_is_dropped_with_its_caller(tmp_path, tiny_video):
    with (
        Deployment(tmp_path, api_keys="ann:a,bob:b", previewers=0) as deployment,
        ExitStack() as sockets,
    ):
        ann = deployment.serve(workers=1, key="a")
        bob, job = Client(ann.url, "b"), ann.succeeded(ann.submit(tiny_video))
        [reader] = (
            p
            for p in ann.process.descendants()
            if p.ppid() == ann.process.popen.pid and "worker" not in p.cmdline()
        )
        path = f"/v1/jobs/{job['id']}/frames/0"
        ann.get(path).raise_for_status()
        reader.suspend()
        for _ in range(400):
            address = "127.0.0.1", ann.base_url.port
            connection = sockets.enter_context(socket.create_connection(address))
            connection.sendall(
                f"GET {path} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer a\r\n\r\n".encode()
            )
        # No reader can answer, so these would wait for ever behind a frame.
        assert bob.get("/v1/jobs").is_success and ann.job(job)
        sockets.close()
        wait_for(lambda: ann.get("/healthz").is_success)
        reader.resume()
        bob.submit(tiny_video)
        wait_for(lambda: len(ann.process.events("request", path=path, status=400)) >= 398, 30)


def test_answers_that_lie_unread_are_limited():
    async def run():
        share, reading, sent = Share(), asyncio.Event(), []
        body = bytes(MAX_UNSENT // 4 + 1)

        async def send(message):
            sent.append(message.get("status") or len(message["body"]))
            await reading.wait()

        async def answer():
            with Answer(Turn(share, reads=True), send) as answer:
                await Response(body)({"type": "http"}, None, answer.send)

        unread = [asyncio.create_task(answer()) for _ in range(5)]
        await settle()
        assert sent == [200, 200, 200, 200, 429]
        reading.set()
        await asyncio.gather(*unread)
        assert share.unsent == 0 and max(sent) < 2**20 and sum(sent) > 4 * len(body)

    asyncio.run(run())


def test_a_rest_follows_each_costly_body():
    async def run():
        share, times = Share(), []

        async def parse():
            await share.small_json.wait(Turn(share, reads=False))
            times.append(time.monotonic())
            time.sleep(0.01)

        await asyncio.gather(parse(), parse())
        return times[1] - times[0]

    assert asyncio.run(run()) > 0.045
