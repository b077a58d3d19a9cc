"""The ASGI application: what it serves, and what runs while it does."""

import asyncio
import gc
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from waitrow.engine import Engine, Worker
from waitrow.engine.core.tasks import background
from waitrow.engine.workflows.definitions import WorkflowType

from .mcp.endpoint import McpEndpoint
from .rest.endpoint import ApiEndpoint
from .settings import Settings
from .transport.http import GraphQLEndpoint
from .transport.service import Service
from .ui import pages
from .web.auth import Authenticator
from .web.metrics import metrics


def create_app(settings: Settings, workflows: Sequence[WorkflowType[Any, Any]] = ()) -> Starlette:
    """Set `app.state.closing` as shutdown begins: it ends the streams that would hold the server open."""
    authenticator = Authenticator(settings)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            engine = app.state.engine = await enter(Engine.connect(settings=settings))
            await engine.listen()
            if workflows:
                await enter(Worker(engine, workflows, concurrency=settings.worker_concurrency))
            app.state.graphql = Service(settings, engine, authenticator, app.state.closing)
            await enter(background(app.state.graphql.end_streams_when_closing()))
            _calm_the_collector()
            yield

    routes = [Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", metrics)]
    app = Starlette(routes=[*routes, *pages.routes(settings)], lifespan=lifespan)
    app.state.closing = asyncio.Event()
    app.state.authenticator = authenticator
    app.add_middleware(McpEndpoint, app.state, settings)
    app.add_middleware(ApiEndpoint, app.state)
    app.add_middleware(GraphQLEndpoint, app.state)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=settings.allowed_origins, allow_methods=["*"], allow_headers=["*"]
        )
    return app


def _calm_the_collector() -> None:
    """By default it keeps rescanning the schema, the libraries and every request in flight."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


async def healthz(request: Request) -> Response:
    return PlainTextResponse("ok")


async def readyz(request: Request) -> Response:
    state = request.app.state
    if faults := ["The server is closing."] if state.closing.is_set() else await state.engine.why_not_ready():
        return PlainTextResponse("\n".join(["not ready", *faults]), 503)
    return PlainTextResponse("ready")
