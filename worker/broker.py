"""The Celery application. A message only wakes workers: the job store says what is to be done.

A lost or repeated message therefore does no harm, and nothing waits on the broker's delivery.
"""

import logging
import sqlite3
import ssl
from contextlib import closing
from pathlib import Path

from celery import Celery
from kombu import Connection, Queue
from kombu.common import Broadcast

from worker.locks import locked
from worker.settings import WorkerSettings

logger = logging.getLogger(__name__)

RUN_JOBS = "segcore.run_jobs"
_QUEUE = "segcore"


def make_celery(settings: WorkerSettings) -> Celery:
    celery = Celery("segcore", set_as_current=False)
    celery.conf.update(
        task_default_queue=_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,
    )
    if settings.redis_url:
        url = settings.redis_url.get_secret_value()
        celery.conf.update(
            broker_url=url,
            # By itself, kombu accepts any certificate.
            broker_use_ssl=url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
            # Every worker hears every message. In a queue, a busy one could take an idle one's.
            task_queues=[Broadcast(_QUEUE)],
            broker_transport_options={
                "socket_timeout": 3,
                "socket_connect_timeout": 2,
                "socket_keepalive": True,
                "max_retries": 0,
            },
        )
    else:
        celery.conf.update(
            broker_url=_prepare_sqlite(settings.data_dir.resolve() / "broker.sqlite"),
            task_queues=[Queue(_QUEUE, routing_key=_QUEUE)],
        )
    return celery


def wake_workers(celery: Celery) -> None:
    try:
        # Celery does not declare a broadcast's exchange. kombu would then take it for a direct
        # one, and push the message onto a list that nobody reads.
        queue = celery.amqp.queues[_QUEUE]
        declare = queue.exchange if isinstance(queue, Broadcast) else queue
        celery.send_task(RUN_JOBS, declare=[declare])
    except Exception as error:  # Workers also look by themselves, so the job is only delayed.
        logger.warning("could not wake the workers", extra={"cause": type(error).__name__})


def _prepare_sqlite(path: Path) -> str:
    from kombu.transport.sqlalchemy import Transport
    from sqlalchemy import URL

    Transport.polling_interval = 0.1  # It is no transport option here.
    url = f"sqla+{URL.create('sqlite', database=str(path))}"
    # Processes that start together would each try to create the tables.
    with locked(path.parent), Connection(url) as connection, closing(sqlite3.connect(path)) as db:
        Queue(_QUEUE).declare(channel=connection.default_channel)
        # The transport only hides the messages that it has delivered.
        db.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TRIGGER IF NOT EXISTS prune AFTER UPDATE OF visible ON kombu_message
            BEGIN DELETE FROM kombu_message WHERE id = new.id; END;
        """)
    return url
