"""Jobs whose steps the tests carry out themselves, with no engine and no worker."""

from functools import partial

from segcore.params import Params
from segcore.pipeline.steps import Step
from segcore.video.metadata import VideoInfo
from worker.jobs import leases, machine, steps, videos
from worker.jobs.queue import Claimant
from worker.jobs.records import COPY_NAME, JobRecord, RecordCopy, VideoRecord
from worker.jobs.submit import Order, Segmentation, submit_segmentation

FACTS = {"codec": "h264", "container": "mp4", "has_audio": False, "has_alpha": False}
ANY = Claimant(("engine", "auto", "sam2", "transfer"))


def submit(backend, tenant="a", seconds=5, params=None, included=None, **order):
    info = VideoInfo(width=854, height=480, duration=seconds, frames=None, frame_rate=30, **FACTS)
    video = videos.new_video(tenant, "clip", 1, None, keep=False)
    with backend.scratch() as folder:
        (folder / "v").write_bytes(b"v")
        with videos.stored(backend, video, folder / "v", info) as ready:
            wanted = Segmentation(ready, params or Params(), **(included or {}))
            return submit_segmentation(backend, Order(tenant, **order), wanted)


def current(backend, job):
    return backend.db.get(JobRecord, job.id)


def step(kind, index=0, needs=(), phase="track", **fields):
    return Step(kind=kind, index=index, needs=needs, phase=phase, **fields)


def claim(backend, claimant=ANY):
    return leases.claim(backend.db, claimant)


def write(backend, held, change, **arguments):
    leases.as_holder(backend.db, held, partial(change, **arguments))


def finish(backend, held, *planned):
    write(backend, held, leases.finish, outcome=leases.Outcome(planned=planned))
    return held


def last_step(backend):
    """Claim the step that stores the result of the next job, which has no other work."""
    return leases.claim(backend.db, ANY, finish(backend, claim(backend)).job)


def store_result(backend, held, **stored):
    stored = machine.Stored(token=held.token, **stored)
    video = backend.db.get(VideoRecord, held.job.video_id)
    copy = RecordCopy(job=machine.as_succeeded(held.job, stored), video=video)
    backend.put_json(held.job.results_prefix(held.token) + COPY_NAME, copy)
    return leases.Outcome(stored=stored)


def succeed(backend, held=None, **stored):
    held = held or last_step(backend)
    write(backend, held, leases.finish, outcome=store_result(backend, held, **stored))
    return held


def lose_lease(backend):
    [lease] = backend.db.store.scan(steps.LEASES)
    leases.expire(backend.db, lease)


def drain(backend, claimant=ANY):
    """Claim every ready step, and finish none."""
    return list(iter(lambda: claim(backend, claimant), None))
