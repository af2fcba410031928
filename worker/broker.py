"""A worker's Celery application.

A worker leases a step only when it has a process free, and then sends the task to a queue of its
own. So no step waits in a broker behind a busy worker, and tenants' turns stay exact. The job
store says what is to be done: a lost message is sent again, and a repeated one does nothing.
"""

import os
import socket
from contextlib import suppress
from typing import Any

from celery import Celery
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from kombu import Connection, Queue
from kombu.transport import memory

from worker.settings import WorkerSettings

RUN_STEP = "segcore.run_step"
_WARM_UP_SECONDS = 3600  # The first process on a new installation compiles every kernel.
_TRANSPORT_OPTIONS = ("socket_timeout", "socket_connect_timeout", "socket_keepalive")


def make_celery(settings: WorkerSettings, queue: str) -> Celery:
    # These would overrule any configuration, and are meant for some other application.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    celery = Celery("segcore", set_as_current=False, include=["worker.run.task"], fixups=[])
    celery.conf.update(
        task_default_queue=queue,
        task_queues=[Queue(queue, routing_key=queue, auto_delete=True)],
        task_ignore_result=True,
        task_publish_retry=False,
        broker_channel_error_retry=True,
        worker_prefetch_multiplier=0,
        # A forked process would inherit the locks of the worker's threads.
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=_WARM_UP_SECONDS,
        # In KiB. Allocators keep what a large step used, which would count against the next one.
        worker_max_memory_per_child=settings.max_job_memory_bytes // 2 // 1024,
    )
    if settings.redis_url:
        from worker.stores.redis import split_url  # Embedded workers need not load redis-py.

        url, options = split_url(settings.redis_url.get_secret_value())
        transport = {name: options[name] for name in _TRANSPORT_OPTIONS if name in options}
        celery.conf.update(
            broker_url=url,
            broker_use_ssl={k: v for k, v in options.items() if k.startswith("ssl_")} or False,
            broker_transport_options=transport | {"max_retries": 0},
        )
    else:
        celery.conf.update(
            broker_url="memory://localhost",
            broker_transport=f"{__name__}:LocalTransport",
            worker_enable_remote_control=False,
        )
    return celery


class PersistentConsumer(Consumer):
    """Tries a lost broker every second. Celery's own pause would grow to half a minute."""

    def ensure_connected(self, conn: Connection) -> Connection:
        conn.ensure_connection(interval_start=1, interval_step=0, callback=maybe_shutdown)
        return conn


class LocalTransport(memory.Transport):
    """kombu's queue in memory, made to wake Celery's event loop.

    Without that loop, Celery would poll, and would use a pool whose processes share a lock: one
    that is killed while it is idle then blocks the others for good.
    """

    implements = memory.Transport.implements.extend(asynchronous=True)
    bell, ear = socket.socketpair()

    class Channel(memory.Channel):
        def _put(self, queue: str, message: object, **options: object) -> None:
            super()._put(queue, message, **options)
            LocalTransport.bell.send(b"!")

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        def deliver() -> None:
            self.ear.recv(1)
            with suppress(TimeoutError):
                self.drain_events(connection, timeout=0)

        loop.add_reader(self.ear, deliver)
