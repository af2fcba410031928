"""Putting the application together."""

import gc
import resource
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from anyio import to_thread
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from app.api import problems
from app.api.admission import AdmissionMiddleware
from app.api.openapi import document
from app.api.readers import Readers
from app.api.turns import THREADS_A_TENANT
from app.routes import (
    events,
    files,
    frames,
    jobs,
    objects,
    operations,
    parameter_sets,
    submissions,
    videos,
)
from app.settings import Settings
from worker.backend import Backend
from worker.sweeper import Sweeper

_WEB = Path(__file__).parent.parent / "web"
_EXPOSED_HEADERS = (
    *("Location", "Retry-After", "Idempotent-Replayed"),
    *("ETag", "Content-Range", "Content-Disposition"),
)
_SHARED_THREADS = 40
_OPEN_FILES = 2**16


def bare_app() -> FastAPI:
    """The routes, with nothing behind them."""
    # Scripts from a CDN would share an origin with the page that holds the API key.
    app = FastAPIOffline(
        title="segcore",
        lifespan=_lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for module in (submissions, jobs, events, files, frames, objects, videos, parameter_sets):
        app.include_router(
            module.router, prefix="/v1", responses=problems.documented(401, 403, 422, 429, 502, 503)
        )
    app.include_router(operations.router, responses=problems.documented(403, 503))
    return app


def create_app(settings: Settings, closing: threading.Event) -> FastAPI:
    """The API. Set `closing` when the server begins to shut down, to end its event streams."""
    app = bare_app()
    app.openapi = lambda: document(app)  # type: ignore[method-assign]
    app.state.closing = closing
    app.state.backend = backend = Backend(settings)
    app.state.readers = Readers(settings)
    app.frontend("/", directory=_WEB, fallback=None)
    problems.install(app)
    app.add_middleware(AdmissionMiddleware, settings=settings, backend=backend)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_EXPOSED_HEADERS,
        )
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.readers.start()
    _make_room(app.state.backend.settings)
    Sweeper(app.state.backend).start(app.state.closing)
    gc.freeze()  # A full collection would otherwise walk every module while requests wait.
    yield
    app.state.closing.set()


def _make_room(settings: Settings) -> None:
    """See that no tenant's share of this process comes out of another's."""
    tenants = max(1, len(set(settings.tenants.values())))
    threads = _SHARED_THREADS + settings.readers + THREADS_A_TENANT * tenants
    to_thread.current_default_thread_limiter().total_tokens = threads
    # A request needs the interpreter's lock dozens of times, and would wait 5 ms for each.
    sys.setswitchinterval(0.001)
    # Often 1,024, which one tenant's connections could use up.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
