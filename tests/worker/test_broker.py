"""How a worker's Celery application finds its broker."""

import os
import ssl

import pytest

from worker.broker import make_celery
from worker.settings import WorkerSettings


def test_another_applications_broker_is_ignored(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "amqp://elsewhere.test")
    celery = make_celery(WorkerSettings(redis_url="redis://ours.test/2"), "queue")
    assert celery.connection_for_write().hostname == "ours.test"
    assert "CELERY_BROKER_URL" not in os.environ  # The pool's processes inherit it.


@pytest.mark.slow
def test_the_urls_options_reach_the_broker(redis_server):
    url = f"{redis_server.url}?socket_timeout=7&ssl_cert_reqs=none&health_check_interval=5"
    with make_celery(WorkerSettings(redis_url=url), "queue").connection_for_write() as connection:
        assert connection.default_channel.client.ping()
        assert connection.default_channel.socket_timeout == 7


def test_redis_over_tls_checks_the_certificate_unless_told_not_to():
    for query, wanted in (("", ssl.CERT_REQUIRED), ("?ssl_cert_reqs=none", ssl.CERT_NONE)):
        celery = make_celery(WorkerSettings(redis_url=f"rediss://ours.test{query}"), "queue")
        assert celery.connection_for_write().ssl == {"ssl_cert_reqs": wanted}
