"""What /metrics reports, beside the engine's own counts. No label holds a tenant's data."""

import math
import os
from dataclasses import asdict
from functools import partial

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    REGISTRY,
    CollectorRegistry,
    Gauge,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import Request
from starlette.responses import Response

from waitrow.engine.core.errors import Unavailable

_SECONDS = Histogram(
    "waitrow_request_seconds",
    "How long GraphQL queries and mutations, and HTTP and MCP requests, take.",
    ["operation"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
LATENCY = {kind: _SECONDS.labels(kind) for kind in ("query", "mutation", "http", "mcp")}
SUBSCRIBERS = Gauge("waitrow_subscribers", "Open subscriptions.", multiprocess_mode="livesum")
_latest = partial(Gauge, multiprocess_mode="livemostrecent")
_HEALTH = {
    "timer_lag": _latest("waitrow_timer_lag_seconds", "How overdue the oldest timer is."),
    "feed_lag": _latest("waitrow_feed_lag_seconds", "How long the oldest unpublished event has waited."),
    "runnable_workflows": _latest("waitrow_runnable_workflows", "Runs that are ready for a worker."),
}


async def metrics(request: Request) -> Response:
    try:
        health = asdict(await request.app.state.engine.health())
    except Unavailable:
        health = {}
    for name, gauge in _HEALTH.items():
        gauge.set(health.get(name, math.nan))
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # Under --workers, any process answers for all.
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
