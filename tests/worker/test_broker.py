"""The Celery messages that wake workers. Workers also poll, so no other test would miss them."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from worker.broker import RUN_JOBS, make_celery, wake_workers
from worker.settings import WorkerSettings


def test_a_message_reaches_a_worker(backend):
    heard, celery = [], make_celery(backend.settings)
    with (
        celery.connection_for_read() as connection,
        celery.amqp.TaskConsumer(connection, on_message=heard.append, accept=["json"]),
    ):
        for _ in range(100):  # On Redis, it hears only what is sent once it has subscribed.
            wake_workers(make_celery(backend.settings))
            with suppress(TimeoutError):
                connection.drain_events(timeout=0.1)
            if heard:
                break
    assert heard[0].headers["task"] == RUN_JOBS


def test_the_embedded_broker_takes_any_folder_and_a_crowd(tmp_path):
    folder = tmp_path / "what? 100%20 #1; é"
    folder.mkdir()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(make_celery, [WorkerSettings(data_dir=folder)] * 4))
    assert list(tmp_path.iterdir()) == [folder]


def test_redis_over_tls_checks_the_certificate():
    celery = make_celery(WorkerSettings(redis_url="rediss://localhost"))
    assert celery.connection_for_write().ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED}
