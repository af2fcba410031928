"""The graph of steps, their leases and their turns, on both job stores."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from segcore.params import Params
from tests.worker.support import (
    ANY,
    claim,
    current,
    drain,
    finish,
    lose_lease,
    step,
    submit,
    succeed,
    write,
)
from worker.errors import Unavailable
from worker.jobs import leases, machine, queue, steps
from worker.jobs.queue import Claimant, positions
from worker.jobs.records import JobRecord
from worker.sweeper import Sweeper


def jobs_served(backend):
    return [held.job.id for held in drain(backend)]


def names(claims):
    return [held.step.step.name for held in claims]


def test_a_step_waits_for_its_needs_even_if_they_are_planned_later(backend):
    submit(backend)
    join = step("join", needs=("a-0", "late-0", "a-1"))
    finish(backend, claim(backend), step("a", 0), step("a", 1), join, step("chain", urgent=True))
    chain, a0, a1 = ready = drain(backend)
    assert names(ready) == ["chain-0", "a-0", "a-1"]
    finish(backend, a1), finish(backend, a0)
    assert drain(backend) == []
    finish(backend, chain, step("late", needs=("a-0",)))
    for name in ("late-0", "join-0", "job_store-0"):
        [held] = drain(backend)
        assert held.step.step.name == name
        finish(backend, held) if name != "job_store-0" else succeed(backend, held)
    Sweeper(backend).expire_records()
    assert backend.db.store.scan(f"steps:{held.step.run_id}") == []


def test_a_need_that_never_comes_fails_the_job(backend):
    job = submit(backend)
    finish(backend, claim(backend), step("a", needs=("nothing-0",)))
    assert current(backend, job).error.code == "internal_error"


def test_racing_workers_run_each_step_of_a_random_graph_once_and_in_order(backend):
    rng, job, done = random.Random(0), submit(backend), []
    needs = [[f"s-{j}" for j in rng.sample(range(i), min(i, rng.randint(0, 3)))] for i in range(40)]
    finish(backend, claim(backend), *(step("s", i, needs[i]) for i in rng.sample(range(40), 40)))

    def work(_):
        while not current(backend, job).ended:
            if (held := claim(backend)) and held.step.stage == "store":
                succeed(backend, held)
            elif held:
                assert set(held.step.step.needs) <= set(done)
                done.append(held.step.step.name)
                finish(backend, held)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(done) == sorted(f"s-{i}" for i in range(40))
    assert (current(backend, job).status, current(backend, job).attempt) == ("succeeded", 1)


def test_a_step_writes_no_more_in_a_job_of_thousands(backend, monkeypatch):
    written, commit = [], backend.db.store.commit
    monkeypatch.setattr(
        backend.db.store, "commit", lambda c: written.append(len(repr(c))) or commit(c)
    )

    def cost(count):
        job, chunks = submit(backend), [step("track", i, frames=1) for i in range(count)]
        join = step("join", needs=[chunk.name for chunk in chunks])
        finish(backend, claim(backend), *chunks, join)
        written.clear()
        finish(backend, claim(backend))
        machine.cancel(backend.db, "a", job.id)
        return sum(written)

    assert cost(2000) < 1.1 * cost(4)


def test_progress_covers_the_whole_job_and_never_falls(backend):
    job = submit(backend)
    tracks = [step("track", i, frames=10, weight=0.3) for i in range(2)]
    render = step("render", needs=("track-0",), phase="finish", frames=20, weight=0.3)
    finish(backend, claim(backend), *tracks, render, step("join", needs=("render-0",), weight=0.1))

    def report(held, frames):
        def change(txn, job, record):
            steps.advance(job, record, frames)
            leases.renew(txn, job, record)

        write(backend, held, change)
        shown = current(backend, job).progress
        return shown.phase, shown.frames_done, shown.frames_total, round(shown.fraction, 3)

    first, second = drain(backend)
    assert report(second, 5) == ("track", 5, 20, 0.15)
    finish(backend, first)
    write(backend, second, leases.crash, cause="it fell")
    second, rendering = drain(backend)
    assert report(second, 1) == ("track", 15, 20, 0.45)
    assert report(rendering, 10) == ("track", 15, 20, 0.6)
    finish(backend, second)
    assert report(rendering, 10) == ("finish", 10, 20, 0.75)
    assert current(backend, job).attempt == 2


def test_tenants_take_turns_and_priority_orders_each_one(backend):
    a1, a2 = submit(backend, "a"), submit(backend, "a")
    urgent = submit(backend, "a", priority=5)
    low, b1 = submit(backend, "b", priority=-1), submit(backend, "b")
    assert jobs_served(backend) == [job.id for job in (urgent, b1, a1, low, a2)]


def test_nobody_waits_behind_more_than_a_step_of_a_long_job(backend):
    long = submit(backend, "a", seconds=3600, priority=100)
    finish(backend, claim(backend), *(step("track", i) for i in range(50)))
    claim(backend)
    own, other = submit(backend, "a"), submit(backend, "b", seconds=3600)
    assert jobs_served(backend)[:3] == [other.id, own.id, long.id]


@pytest.mark.parametrize("seconds", [5, 3600])
def test_a_job_of_higher_priority_takes_over_in_the_middle_of_a_turn(backend, seconds):
    running = submit(backend, seconds=seconds)
    held = finish(backend, claim(backend), *(step("track", i) for i in range(9)))
    submit(backend), submit(backend, "b", priority=5)
    assert leases.claim(backend.db, ANY, held.job).job.id == running.id
    urgent = submit(backend, priority=1)
    taken = finish(backend, leases.claim(backend.db, ANY, held.job), step("a", 0), step("a", 1))
    own = [held.job.id for held in (taken, *drain(backend)) if held.job.tenant == "a"]
    assert own[:4] == [urgent.id] * 3 + [running.id]


def test_positions_count_the_running_and_foretell_the_order(backend):
    rng = random.Random(0)
    for _ in range(16):
        submit(backend, rng.choice(["a", "a-b", "B", "c"]), 3600, priority=rng.randint(-1, 1))
    claim(backend), claim(backend)
    waiting = backend.db.load(JobRecord, backend.db.store.scan("queue:long"))
    places = dict(zip((job.id for job in waiting), positions(backend.db, waiting), strict=True))
    assert [places[id] for id in jobs_served(backend)] == list(range(3, 17))


def test_the_short_lane_holds_only_what_is_cheap(backend):
    excerpt = Params(start=60, end=65)
    lanes = [submit(backend, seconds=3600, params=params).lane for params in (None, excerpt)]
    assert lanes == ["long", "short"]

    def lane(frames, seconds, fraction):
        job = submit(backend)
        job.run.frames_total, job.run_seconds, job.run.fraction = (
            {"export": frames},
            seconds,
            fraction,
        )
        queue.review_lane(job, 900)
        return job.lane

    assert [lane(900, 30, 0.5), lane(900, 4, 0.001), lane(10, 60, 0)] == ["short"] * 3
    assert [lane(901, 0, 0), lane(100, 6, 0.01)] == ["long"] * 2


def test_a_slot_takes_only_what_it_can_run(backend):
    job = submit(backend, destination="s3://bucket/out/")
    finish(backend, claim(backend))
    assert drain(backend, Claimant(("engine",))) == []
    assert drain(backend, Claimant(("transfer",), skipped_tenants=["a"])) == []
    assert names(drain(backend, Claimant(("transfer",)))) == ["job_deliver-0"]
    assert current(backend, job).progress.phase == "store"


def test_an_attempt_that_lost_its_lease_can_write_nothing(backend):
    job = submit(backend)
    stale = claim(backend)
    lose_lease(backend)
    winner = claim(backend)
    before = current(backend, job)
    for held in (stale, finish(backend, winner)):
        with pytest.raises(leases.Revoked):
            finish(backend, held, step("twice"))
    assert current(backend, job).run.planned == before.run.planned + 1


def test_only_a_steps_own_crashes_count(backend):
    job = submit(backend)
    for index in range(4):
        for _ in range(leases.MAX_CRASHES - 1):
            write(backend, claim(backend), leases.crash, cause="it fell")
        for _ in range(leases.MAX_LOSSES - 1):
            claim(backend), lose_lease(backend)
        write(backend, claim(backend), leases.hand_back)
        finish(backend, claim(backend), step("next", index))
    for _ in range(leases.MAX_CRASHES):
        assert current(backend, job).status == "running"
        write(backend, claim(backend), leases.crash, cause="it fell")
    assert current(backend, job).error.code == "crashed"


def test_another_version_leaves_a_job_alone_and_then_starts_it_afresh(backend, monkeypatch):
    job = submit(backend)
    old = finish(backend, claim(backend), step("a", 0), step("a", 1)).job.run.engine_version
    running = claim(backend)
    monkeypatch.setattr(leases, "__version__", "99")
    assert drain(backend, Claimant(ANY.queues, other_versions={old})) == []
    assert names(drain(backend) + drain(backend)) == ["job_begin-0"]
    assert (current(backend, job).run.engine_version, current(backend, job).attempt) == ("99", 2)
    with pytest.raises(leases.Revoked):
        finish(backend, running)


@pytest.mark.parametrize("refused", ["scan", "commit"])
def test_an_outage_starts_every_lease_afresh(make_backend, monkeypatch, refused):
    backend = make_backend(lease_seconds=0.05)
    job, sweeper = submit(backend), Sweeper(backend)
    claim(backend)
    sweeper.expire_leases()
    time.sleep(0.06)

    def down(*_):
        raise Unavailable("job store")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(backend.db.store, refused, down)
        sweeper.expire_leases()
    for running in (1, 0):
        time.sleep(0.06)
        sweeper.expire_leases()
        assert current(backend, job).run.running == running
