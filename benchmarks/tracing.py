"""The Python time that tracing adds to a write, a request and a step. It needs no database."""

import time
import timeit
from contextlib import suppress

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from waitrow.engine.core.tracing import traced
from waitrow.engine.workflows.runtime.history import Lease
from waitrow.gql.web.tracing import Tracing


async def nothing(*_):
    pass


COMMAND = {"verb": "add", "namespace": "default"}
SCOPE = {"type": "http", "path": "/graphql", "method": "POST", "headers": []}
RUN = Lease(1, "lease", "default", "id", "type", None, None, 0, 0, [])
APP = Tracing(nothing)


async def bare():
    await nothing()


async def write():
    await traced([COMMAND], nothing())


async def request():
    await APP(SCOPE, None, None)


async def step():
    with RUN.span("step", None) as span:
        span.set_attribute("waitrow.step.attempt", 1)
        await nothing()


def microseconds(case, calls=3000):
    def once():
        with suppress(StopIteration):
            case().send(None)

    return min(timeit.repeat(once, number=calls, repeat=7, timer=time.process_time)) / calls * 1e6


def report(label):
    for case in write, request, step:
        print(f"{label}: {case.__name__} {microseconds(case) - microseconds(bare):.1f} µs")


if __name__ == "__main__":
    report("unconfigured")
    trace.set_tracer_provider(TracerProvider())
    report("with the SDK")
