"""Probes and metrics. They need no key, and say nothing about any tenant."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app.api.metrics import ServiceCollector
from app.api.problems import Refusal
from segcore.client.models.service import Health, Readiness
from segcore.version import __version__
from worker.backend import Backend
from worker.jobs.workers import live_workers
from worker.stores.object_store import StorageRefused

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def get_health() -> Health:
    """The process is alive."""
    return Health(status="ok", version=__version__)


@router.get("/readyz")
def get_readiness(request: Request) -> Readiness:
    """Both stores answer, and the data folder has room."""
    backend: Backend = request.app.state.backend
    workers = sum(worker.warm for worker in live_workers(backend.db))
    backend.db.store.ping()
    try:
        backend.objects.ping()
    except StorageRefused as error:
        raise Refusal(503, error.code, error.message) from error
    if not backend.disk.has_room():
        raise Refusal(503, "disk_full", "The service's disk is full. Delete jobs or videos.")
    return Readiness(status="ready", version=__version__, workers=workers)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    """Prometheus metrics of the whole service: every API process gives the same."""
    text = generate_latest(ServiceCollector(request.app.state.backend.db))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
