"""The app: foldline's own routes, and the gateway for all others."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST

from foldline.engine.report import Report
from foldline.engine.shared import Engine, store_for
from foldline.history.tokens import load_vocabulary
from foldline.server.gateway import Gateway, Observer
from foldline.server.inspector import Inspector
from foldline.server.metrics import Metrics
from foldline.settings import Settings

log = logging.getLogger("foldline")

# The first call opens the file or the connection, and makes the tables.
OPENING_SECONDS = 1.0


def create_app(settings: Settings, observers: Sequence[Observer] = ()) -> FastAPI:
    metrics = Metrics(shadow=settings.shadow)
    engine = Engine(settings, store_for(settings), metrics.store_failures.inc)
    gateway = Gateway(engine, [_log, metrics.observe, *observers])

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await engine.vault.check(OPENING_SECONDS)
        await asyncio.to_thread(load_vocabulary)
        yield
        await gateway.close()
        await engine.vault.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.router.default = gateway
    app.router.routes.append(Inspector(settings, engine.vault.store))

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def readyz() -> dict[str, str]:
        """Ready even with the store down, since requests still go through."""
        return {"status": "ready", "store": "up" if await engine.vault.check() else "down"}

    @app.get("/metrics")
    async def exposition() -> Response:
        page = await asyncio.to_thread(metrics.exposition, store_is_up=await engine.vault.check())
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    return app


def _log(report: Report) -> None:
    log.info("%s", report)
