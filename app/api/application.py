"""Putting the application together."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from anyio import to_thread
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from app.api import problems
from app.api.auth import AuthMiddleware
from app.api.openapi import document
from app.api.readers import Readers
from app.routes import events, files, jobs, operations, parameter_sets, submissions, videos
from app.settings import Settings
from worker.backend import Backend
from worker.broker import make_celery, wake_workers
from worker.sweeper import Sweeper

_WEB = Path(__file__).parent.parent / "web"
_THREADS = 200
"""Requests that wait for a decoder or a store each hold one, and must leave some for the rest."""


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
    for module in (jobs, submissions, events, files, videos, parameter_sets):
        app.include_router(
            module.router, prefix="/v1", responses=problems.documented(401, 403, 422, 503)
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
    app.state.readers.start()
    app.state.celery = make_celery(settings)
    app.frontend("/", directory=_WEB, fallback=None)
    problems.install(app)
    app.add_middleware(AuthMiddleware, settings=settings, backend=backend)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After", "Content-Range", "Idempotent-Replayed"],
        )
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = _THREADS
    Sweeper(app.state.backend).start(app.state.closing)
    # Also connects to the broker, which the first job would otherwise wait for.
    await to_thread.run_sync(wake_workers, app.state.celery)
    gc.freeze()  # A full collection would otherwise walk every module while requests wait.
    yield
    app.state.closing.set()
