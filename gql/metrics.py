"""What /metrics reports, beside the engine's own counts. No label holds a tenant's data."""

import math
from dataclasses import asdict

from graphql import OperationType
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, Histogram, generate_latest
from starlette.requests import Request
from starlette.responses import Response

from waitrow.engine.errors import Unavailable

_SECONDS = Histogram(
    "waitrow_request_seconds",
    "How long GraphQL operations take.",
    ["operation"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
LATENCY = {kind: _SECONDS.labels(kind.value) for kind in (OperationType.QUERY, OperationType.MUTATION)}
SUBSCRIBERS = Gauge("waitrow_subscribers", "Open subscriptions.")
_HEALTH = {
    "timer_lag": Gauge("waitrow_timer_lag_seconds", "How overdue the oldest timer is."),
    "feed_lag": Gauge("waitrow_feed_lag_seconds", "How long the oldest unpublished event has waited."),
    "runnable_workflows": Gauge("waitrow_runnable_workflows", "Runs that are ready for a worker."),
}


async def metrics(request: Request) -> Response:
    try:
        health = asdict(await request.app.state.engine.health())
    except Unavailable:
        health = {}
    for name, gauge in _HEALTH.items():
        gauge.set(health.get(name, math.nan))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
