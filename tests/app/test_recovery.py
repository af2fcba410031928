"""No job is lost: real processes are killed, paused and cut off in mid-job."""

import os
import shutil
import signal
import time
from collections import Counter

import psutil
import pytest

from tests.harness.processes import has_ended, wait_for
from tests.harness.servers import S3Server
from tests.harness.service import CHEAP, Deployment, problem

pytestmark = pytest.mark.slow

QUICK = {"lease_seconds": 3, "previewers": 0}


def starts(deployment, job):
    """How often each of a job's steps was begun."""
    return Counter(event["step"] for event in deployment.events("step started", job_id=job["id"]))


def repeated(deployment, job):
    return {name for name, count in starts(deployment, job).items() if count > 1}


def test_a_job_is_shared_by_workers_and_outlives_them(tmp_path, s3_server, long_video, undisturbed):
    with Deployment(tmp_path, s3_server, **QUICK) as deployment:
        workers, api = [deployment.worker(), deployment.worker()], deployment.serve()
        deployment.hold("track-0", "track-1")
        job = api.submit(long_video, params=CHEAP)
        deployment.held(job, 2)
        doomed, sleeper = workers
        doomed.kill()
        shutil.rmtree(doomed.data)
        sleeper.signal(signal.SIGSTOP)
        wait_for(lambda: len(deployment.events("lease ran out")) == 2)
        deployment.hold()
        other = deployment.worker()
        before = api.succeeded(job)
        assert (before["attempt"], api.labels(job)) == (3, undisturbed)
        assert repeated(deployment, job) == {"track-0", "track-1"}
        wait_for(lambda: not deployment.stored("/work/"))
        files = deployment.stored()

        sleeper.signal(signal.SIGCONT)
        wait_for(lambda: sleeper.events("step revoked"))
        wait_for(lambda: deployment.stored() == files)
        assert (api.job(job), api.labels(job)) == (before, undisturbed)

        other.popen.terminate()
        assert other.popen.wait(60) == 0
        api.succeeded(
            api.post(
                f"/v1/jobs/{job['id']}/exports", json={"kind": "labels", "last_frame": 0}
            ).json()
        )


def test_the_embedded_service_resumes_after_ctrl_c_and_after_kill(
    tmp_path, long_video, undisturbed
):
    with Deployment(tmp_path, drain_seconds=0.5, **QUICK) as deployment:
        deployment.hold("track-1")
        api = deployment.serve(workers=1)
        job = api.submit(long_video, params=CHEAP)
        deployment.held(job)
        started = api.process.descendants()
        api.process.signal(signal.SIGINT)
        api.process.popen.wait(60)
        wait_for(lambda: all(map(has_ended, started)))
        assert api.process.events("step handed back", step="track-1")
        assert "Traceback" not in api.process.log.read_text()

        deployment.hold("job_store")
        api = deployment.serve(workers=1)
        deployment.held(job, 2)
        api.process.kill()

        deployment.hold()
        api = deployment.serve(workers=1)
        assert (api.succeeded(job)["attempt"], api.labels(job)) == (3, undisturbed)
        assert repeated(deployment, job) == {"track-1", "job_store-0"}
        wait_for(lambda: len(deployment.stored(job["id"])) == 5)  # Four files and the record.
        assert not deployment.scratch_files()


def test_a_time_without_redis_and_s3_fails_no_job(tmp_path, tiny_video, long_video, undisturbed):
    s3 = S3Server(tmp_path / "s3")
    with Deployment(tmp_path, s3, lease_seconds=8, stall_seconds=20, previewers=0) as deployment:
        deployment.processes.append(s3)
        _, api = deployment.worker(), deployment.serve()
        done = api.succeeded(api.submit(tiny_video))
        deployment.hold("track-1")
        running = api.submit(long_video, params=CHEAP)
        deployment.held(running)
        waiting = api.submit(tiny_video)

        s3.kill()
        download = done["artefacts"][0]["url"]
        answers = [api.post_video(tiny_video), api.get("/readyz"), api.get(download)]
        deployment.redis.kill()
        answers += [api.post_video(tiny_video), api.get("/readyz"), api.get("/v1/jobs")]
        for answer in answers:
            problem(answer, 503, "unavailable")
            assert answer.headers["retry-after"]
        assert api.get("/healthz").status_code == 200
        assert api.process.events("request", status=503, store="job store")[0]["cause"]
        deployment.hold()
        time.sleep(25)
        deployment.redis.start()
        assert api.job(running)["status"] == "running"
        s3.start()

        assert [api.succeeded(job)["attempt"] for job in (running, waiting)] == [1, 1]
        assert api.labels(running) == undisturbed
        assert len(api.get("/v1/jobs").json()["items"]) == 3


def test_a_worker_with_wrong_credentials_says_so_and_takes_no_job(tmp_path, s3_server, tiny_video):
    with Deployment(tmp_path, s3_server, previewers=0) as deployment:
        api = deployment.serve()
        job = api.submit(tiny_video)
        deployment.env["AWS_SECRET_ACCESS_KEY"] = "hush"
        worker = deployment.worker()
        wait_for(lambda: worker.events("The object store refused") and api.workers())
        time.sleep(0.5)
        assert api.job(job)["status"] == "queued" and "hush" not in worker.log.read_text()


def test_jobs_are_rebuilt_after_redis_is_lost(tmp_path, s3_server, tiny_video):
    with Deployment(tmp_path, s3_server, api_keys="ann:key", previewers=0) as deployment:
        deployment.worker()
        api = deployment.serve(key="key")
        job, deleted = (api.succeeded(api.submit(tiny_video, metadata={"n": n})) for n in (1, 2))
        exports, cat = (f"/v1/jobs/{job['id']}/{path}" for path in ("exports", "objects/cat"))
        api.put(cat, json={"clicks": [{"x": 40, "y": 30}]})
        matte = {"kind": "matte", "objects": ["cat"], "edge": "hard"}
        api.succeeded(api.post(exports, json=matte).json())
        api.post("/v1/videos", files={"video": ("kept.mp4", tiny_video.read_bytes())})
        api.delete(f"/v1/jobs/{deleted['id']}")

        def state():
            lists = "jobs?status=succeeded&kind=segment", "jobs?kind=export", "videos"
            items = [item for path in lists for item in api.get(f"/v1/{path}").json()["items"]]
            items.append(api.get(cat).json() | {"job": None, "updated_at": None})
            return [item | {"finished_at": None, "usage": None} for item in items]

        with deployment.holding("render"):
            running = api.submit(tiny_video)
            deployment.held(running)
            before, files = state(), deployment.stored("/results/") | deployment.stored("videos/")
            deployment.redis.client.flushall()
            wait_for(lambda: deployment.events("step revoked", job_id=running["id"]))
        problem(api.get(f"/v1/jobs/{job['id']}"), 404, "job_not_found")
        prefix = min(deployment.stored(f"{job['id']}/results/")).partition("results/")[0]
        bucket = deployment.env["SEGCORE_S3_BUCKET"]
        s3_server.client.put_object(Bucket=bucket, Key=f"{prefix}work/unswept", Body=b"")
        rebuild = deployment.run("rebuild")
        assert rebuild.popen.wait(60) == 0
        assert "Restored 2 jobs and 3 videos, with 1 objects" in rebuild.log.read_text()
        assert state() == before and files <= deployment.stored()
        wait_for(lambda: not deployment.stored("/work/"))
        api.succeeded(api.post(exports, json=matte).json())


def test_a_step_that_keeps_crashing_or_hanging_fails_its_job_alone(tmp_path, tiny_video):
    with Deployment(tmp_path, stall_seconds=8, previewers=0) as deployment:
        deployment.hold("plan")
        api = deployment.serve(workers=1)
        doomed, following = api.submit(tiny_video), api.submit(tiny_video)
        for count, blow in enumerate((signal.SIGSTOP, signal.SIGKILL), 1):
            os.kill(deployment.held(doomed, count)["pid"], blow)
        worker = psutil.Process(deployment.held(doomed, 3)["pid"]).parent()
        for process in worker.children():
            process.kill()
        deployment.hold()
        failed = api.wait(doomed)
        assert (failed["error"]["code"], failed["attempt"]) == ("crashed", 3)
        assert api.process.events("step crashed: it made no progress")
        assert api.succeeded(following)["attempt"] == 1 and not has_ended(worker)
        assert all(line[0] == "{" for line in api.process.log.read_text().splitlines())
        assert 'segcore_job_failures_total{code="crashed"} 1' in api.get("/metrics").text


@pytest.mark.parametrize(
    ("limit", "code"),
    [({"max_run_seconds": 0.5}, "time_limit"), ({"max_job_memory_bytes": 10**7}, "memory_limit")],
)
def test_a_job_past_a_limit_says_which(tmp_path, tiny_video, limit, code):
    with Deployment(tmp_path, previewers=0) as deployment:
        deployment.hold("job_begin")
        worker, api = deployment.worker(**limit), deployment.serve()
        failed = api.wait(api.submit(tiny_video))
        assert (failed["error"]["code"], failed["attempt"]) == (code, 1)
        assert worker.popen.poll() is None
        wait_for(lambda: not deployment.stored(failed["id"]))


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_a_full_disk_or_vanished_files_give_no_half_result(tmp_path, tiny_video):
    """A limit on file size refuses writes as a full disk does, and needs no root."""

    def limit(pid, size):
        psutil.Process(pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    with Deployment(tmp_path, previewers=0) as deployment:
        api = deployment.serve(workers=1)
        limit(api.process.popen.pid, 10**7)
        problem(api.post_video(os.urandom(2 * 10**7)), 507, "disk_full")
        assert not deployment.stored() and not deployment.scratch_files()

        with deployment.holding("render"):
            job = api.submit(tiny_video)
            pid = deployment.held(job)["pid"]
            shutil.rmtree(tmp_path / "data" / "objects" / "jobs" / job["id"])
        assert api.succeeded(job)["attempt"] == 2 and "plan-0" in repeated(deployment, job)

        limit(pid, 1000)
        failed = api.wait(api.submit(tiny_video))
        assert (failed["error"]["code"], failed["error"]["retryable"]) == ("disk_full", True)
        wait_for(lambda: not deployment.stored(failed["id"]) and not deployment.scratch_files())
        limit(pid, psutil.RLIM_INFINITY)
        assert api.labels(api.succeeded(api.submit(tiny_video))) == api.labels(job)
