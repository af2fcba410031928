"""Sharing the senders of webhooks, with receivers of the test's own on loopback."""

import threading

from tests.harness.loopback import serving
from tests.harness.processes import wait_for
from tests.worker.support import current, submit
from worker import webhooks
from worker.backend import Backend
from worker.jobs import machine
from worker.settings import WorkerSettings
from worker.sweeper import Sweeper


def test_one_tenants_silent_receiver_does_not_hold_up_anothers(tmp_path):
    backend = Backend(WorkerSettings(data_dir=tmp_path, webhook_allow="127.0.0.1/32"))
    over = threading.Event()

    def ended(tenant, url):
        return machine.cancel(backend.db, tenant, submit(backend, tenant, webhook_url=url).id)

    with serving(lambda http: over.wait()) as silent, serving(lambda http: http.answer()) as quick:
        for _ in range(2 * webhooks.SENDERS):
            ended("a", silent.url)
        job = ended("b", quick.url)
        try:
            Sweeper(backend).start(over)
            wait_for(lambda: current(backend, job).webhook_status == "delivered")
            assert len(silent.requests) < webhooks.SENDERS
        finally:
            over.set()
