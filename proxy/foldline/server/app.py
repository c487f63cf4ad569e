"""The app: foldline's own routes, and the gateway for all others."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp, Receive, Scope, Send

from foldline.engine.report import Report
from foldline.engine.shared import Engine, store_for
from foldline.history.tokens import load_vocabulary
from foldline.server.gateway import Gateway, Observer
from foldline.server.inspector import Inspector, is_inspectors
from foldline.server.metrics import Metrics
from foldline.settings import Settings

log = logging.getLogger("foldline")

# The first call opens the file or the connection, and makes the tables.
OPENING_SECONDS = 1.0
OWN_ROUTES = frozenset({"/healthz", "/readyz", "/metrics"})


def create_app(settings: Settings, observers: Sequence[Observer] = ()) -> ASGIApp:
    load_vocabulary()
    metrics = Metrics(shadow=settings.shadow)
    engine = Engine(settings, store_for(settings), metrics.store_failures.inc)
    gateway = Gateway(engine, [_log, metrics.observe, *observers])

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await engine.vault.check(OPENING_SECONDS)
        yield
        await gateway.close()
        await engine.vault.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.router.routes.append(Inspector(settings, engine.vault.store))

    @app.get("/healthz")
    async def healthz() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz")
    async def readyz() -> Response:
        """Ready even with the store down, since requests still go through."""
        store = "up" if await engine.vault.check() else "down"
        return JSONResponse({"status": "ready", "store": store})

    @app.get("/metrics")
    async def exposition() -> Response:
        page = await asyncio.to_thread(metrics.exposition, store_is_up=await engine.vault.check())
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        """The agent's requests skip FastAPI's middleware, which would wrap every event."""
        own = scope["type"] != "http" or scope["path"] in OWN_ROUTES or is_inspectors(scope["path"])
        await (app if own else gateway)(scope, receive, send)

    return dispatch


def _log(report: Report) -> None:
    log.info("%s", report)
