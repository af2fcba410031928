"""No job is lost: real processes are killed, paused and cut off in mid-job."""

import os
import shutil
import signal
import time

import psutil
import pytest

from tests.harness.processes import has_ended, wait_for
from tests.harness.servers import S3Server
from tests.harness.service import CHEAP, Deployment, in_phase, problem

QUICK = {"lease_seconds": 3, "checkpoint_seconds": 0.2}


def saved(process, phase, frame):
    wait_for(lambda: process.events("checkpoint saved", phase=phase, frames_done=frame))


def began_at(process):
    """The phase and frame of the first progress in a process that was started with `hold`."""
    first = wait_for(lambda: process.events("first progress"))[0]
    return first["phase"], first["frames_done"]


def helper_of(process, job, attempt=1):
    started = wait_for(lambda: process.events("attempt started", job_id=job["id"], attempt=attempt))
    return psutil.Process(started[0]["helper_pid"])


def test_a_job_outlives_its_workers_in_both_passes(tmp_path, s3_server, long_video, undisturbed):
    with Deployment(tmp_path, s3_server, **QUICK) as deployment:
        worker, api = deployment.worker(hold="track 40"), deployment.serve()
        job = api.submit(long_video, params=CHEAP)
        for phase, next_hold in (("track", "finish 40"), ("finish", "nowhere 0")):
            saved(worker, phase, 40)
            worker.kill()
            shutil.rmtree(worker.data)
            worker = deployment.worker(hold=next_hold)
            assert began_at(worker) == (phase, 41)
        assert api.succeeded(job)["attempt"] == 3
        assert api.labels(job) == undisturbed
        wait_for(lambda: len(deployment.stored(job["id"])) == 4)  # Three files and the record.


def test_the_embedded_service_resumes_after_ctrl_c_and_after_kill(
    tmp_path, tiny_video, long_video, undisturbed
):
    with Deployment(tmp_path, lease_seconds=3) as deployment:
        api = deployment.serve(workers=1, settings={"checkpoint_seconds": 1000, "hold": "track 40"})
        done = api.succeeded(api.submit(tiny_video))
        labels, job = api.labels(done), api.submit(long_video, params=CHEAP)
        api.wait(job, in_phase("track", 40))
        started = api.process.descendants()
        api.process.signal(signal.SIGINT)
        api.process.popen.wait(60)
        wait_for(lambda: all(map(has_ended, started)))
        [checkpoint] = api.process.events("checkpoint saved", phase="track")
        assert checkpoint["frames_done"] >= 40
        assert api.process.events("attempt handed back")
        assert "Traceback" not in api.process.log.read_text()

        api = deployment.serve(workers=1, settings=QUICK | {"hold": "track 60"})
        assert began_at(api.process) == ("track", checkpoint["frames_done"] + 1)
        saved(api.process, "track", 60)
        api.process.kill()

        api = deployment.serve(workers=1, settings={"hold": "nowhere 0"})
        assert api.succeeded(job)["attempt"] == 3
        assert began_at(api.process) == ("track", 61)
        assert (api.labels(job), api.job(done), api.labels(done)) == (undisturbed, done, labels)
        assert not deployment.scratch_files()


def test_a_worker_that_wakes_past_its_lease_changes_nothing(
    tmp_path, s3_server, tiny_video, long_video, undisturbed
):
    with Deployment(tmp_path, s3_server, **QUICK) as deployment:
        sleeper, api = deployment.worker(hold="track 40"), deployment.serve()
        job = api.submit(long_video, params=CHEAP)
        saved(sleeper, "track", 40)
        sleeper.signal(signal.SIGSTOP)
        other = deployment.worker()
        before = api.succeeded(job)
        wait_for(lambda: not deployment.stored("/work/"))
        files = deployment.stored()

        sleeper.signal(signal.SIGCONT)
        wait_for(lambda: sleeper.events("attempt revoked"))
        wait_for(lambda: deployment.stored() == files)
        assert (api.job(job), api.labels(job)) == (before, undisturbed)

        other.popen.terminate()
        assert other.popen.wait(60) == 0
        api.succeeded(api.submit(tiny_video))


def test_thirty_seconds_without_redis_and_s3_fail_no_job(
    tmp_path, tiny_video, long_video, undisturbed
):
    s3 = S3Server(tmp_path / "s3")
    with Deployment(tmp_path, s3, lease_seconds=8, checkpoint_seconds=0.2) as deployment:
        deployment.processes.append(s3)
        worker, api = deployment.worker(hold="track 40"), deployment.serve()
        done = api.succeeded(api.submit(tiny_video))
        running, waiting = api.submit(long_video, params=CHEAP), api.submit(tiny_video)
        api.wait(running, in_phase("track"))

        s3.kill()
        answers = [
            api.post_video(tiny_video),
            api.get("/readyz"),
            api.get(done["artefacts"][0]["url"]),
        ]
        deployment.redis.kill()
        answers += [
            api.post_video(tiny_video),
            api.get("/readyz"),
            api.get(f"/v1/jobs/{done['id']}"),
        ]
        for answer in answers:
            problem(answer, 503, "unavailable")
            assert answer.headers["retry-after"]
        assert api.get("/healthz").status_code == 200
        assert api.process.events("request", status=503, store="job store")[0]["cause"]
        worker.signal(signal.SIGCONT)
        time.sleep(30)
        deployment.redis.start()
        assert api.job(running)["status"] == "running"
        s3.start()

        assert [api.succeeded(job)["attempt"] for job in (running, waiting)] == [1, 1]
        assert api.labels(running) == undisturbed
        assert len(api.get("/v1/jobs").json()["items"]) == 3
        api.succeeded(api.submit(tiny_video))


def test_a_worker_with_wrong_credentials_says_so_and_takes_no_job(tmp_path, s3_server):
    with Deployment(tmp_path, s3_server) as deployment:
        deployment.env["AWS_SECRET_ACCESS_KEY"] = "hush"
        worker = deployment.worker()
        wait_for(lambda: len(worker.events("The object store is unavailable")) == 2)
        assert "403" in worker.events("The object store")[0]["cause"]
        assert not worker.descendants() and "hush" not in worker.log.read_text()


def test_finished_jobs_are_rebuilt_after_redis_is_lost(tmp_path, s3_server, tiny_video):
    with Deployment(tmp_path, s3_server, api_keys="ann:key") as deployment:
        deployment.worker()
        api = deployment.serve(key="key")
        job, deleted = (api.succeeded(api.submit(tiny_video, metadata={"n": n})) for n in (1, 2))
        exports = f"/v1/jobs/{job['id']}/exports"
        api.succeeded(api.post(exports, json={"kind": "coco"}).json())
        api.post("/v1/videos", files={"video": ("kept.mp4", tiny_video.read_bytes())})
        api.delete(f"/v1/jobs/{deleted['id']}")

        def state():
            jobs, videos = (api.get(f"/v1/{kind}").json()["items"] for kind in ("jobs", "videos"))
            return [job | {"finished_at": None} for job in jobs], videos, deployment.stored()

        before = state()
        deployment.redis.client.flushall()
        problem(api.get(f"/v1/jobs/{job['id']}"), 404, "job_not_found")
        rebuild = deployment.run("rebuild")
        assert rebuild.popen.wait(60) == 0
        assert "Restored 2 jobs and 2 videos" in rebuild.log.read_text()
        assert state() == before
        api.succeeded(api.post(exports, json={"kind": "labels"}).json())


def test_a_job_that_keeps_crashing_or_hanging_fails_alone(tmp_path, tiny_video, long_video):
    with Deployment(
        tmp_path, stall_seconds=5, checkpoint_seconds=1000, hold="track 40"
    ) as deployment:
        api = deployment.serve(workers=1)
        doomed, following = api.submit(long_video), api.submit(tiny_video)
        for attempt, blow in enumerate((signal.SIGSTOP, signal.SIGKILL, signal.SIGKILL), 1):
            helper_of(api.process, doomed, attempt).send_signal(blow)
        failed = api.wait(doomed)
        assert (failed["status"], failed["attempt"]) == ("failed", 3)
        assert failed["error"]["code"] == "crashed" and "Killed" in failed["error"]["message"]
        assert api.process.events("attempt crashed: it made no progress")
        assert api.succeeded(following)["attempt"] == 1
        assert 'segcore_job_failures_total{code="crashed"} 1' in api.get("/metrics").text


@pytest.mark.parametrize(
    ("limit", "code"),
    [({"max_run_seconds": 0.5}, "time_limit"), ({"max_job_memory_bytes": 10**7}, "memory_limit")],
)
def test_a_job_past_a_limit_says_which(tmp_path, long_video, limit, code):
    with Deployment(tmp_path, hold="track 40") as deployment:
        worker, api = deployment.worker(**limit), deployment.serve()
        failed = api.wait(api.submit(long_video))
        assert (failed["error"]["code"], failed["attempt"]) == (code, 1)
        assert worker.popen.poll() is None
        assert not deployment.stored(failed["id"])


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_a_full_disk_gives_a_clear_error_and_no_half_result(tmp_path, tiny_video, long_video):
    """A limit on file size refuses writes as a full disk does, and needs no root."""

    def limit(process, size):
        process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    with Deployment(tmp_path) as deployment:
        api = deployment.serve(workers=1)
        limit(psutil.Process(api.process.popen.pid), 10**7)
        problem(api.post_video(os.urandom(2 * 10**7)), 507, "disk_full")
        assert not deployment.stored() and not deployment.scratch_files()

        helper = helper_of(api.process, api.succeeded(api.submit(tiny_video)))
        limit(helper, 1000)
        failed = api.wait(api.submit(long_video, params=CHEAP))
        assert (failed["error"]["code"], failed["error"]["retryable"]) == ("disk_full", True)
        assert not deployment.stored(failed["id"]) and not deployment.scratch_files()
        limit(helper, psutil.RLIM_INFINITY)
        api.succeeded(api.submit(tiny_video))
