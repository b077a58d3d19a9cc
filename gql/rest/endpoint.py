"""Serving the table of routes."""

import re
import time
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.models import Violation

from ..web.body import read_body
from ..web.instance import Instance
from ..web.json import read_json
from .answers import Failure
from .openapi import document
from .routes import Route, routes, status_of
from .wire import answer_to, path_of, respond, signed_in

PREFIX = "/api"
# A workflow's id may hold slashes, and a row's cannot.
_NAMED = re.compile(r"/(escalations(?=/[^/]+(?:/[^/]+)?\Z)|workflows)/(.+?)(/[^/]+)?", re.DOTALL)
_NAMES = {"escalations": "id", "workflows": "workflowId"}


@cache
def _by_path() -> dict[str, Route]:
    return {route.path: route for route in routes()}


def _find(path: str) -> tuple[Route | None, dict[str, str]]:
    """The route at `path`, and the field that the path gives."""
    if "{" not in path and (route := _by_path().get(path)):
        return route, {}
    if match := _NAMED.fullmatch(path):
        folder, value, verb = match.groups("")
        return _by_path().get(f"/{folder}/{{{_NAMES[folder]}}}{verb}"), {_NAMES[folder]: value}
    return None, {}


def _query(scope: Scope) -> list[tuple[str, str]]:
    try:
        return parse_qsl(scope["query_string"].decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BadInput(Violation([], "The query string is not UTF-8.")) from None


def _fields(route: Route, scope: Scope, body: bytes, given: list[tuple[str, str]]) -> dict[str, Any]:
    """The body's fields, with those `given` in the path and headers, and a read's query string."""
    # The content type goes unread, since curl and many scanners send JSON under another.
    fields = read_json(body) if body and not body.isspace() else {}
    if not isinstance(fields, dict):
        raise BadInput(Violation([], "The body must be a JSON object."))
    if scope["query_string"]:
        query = _query(scope)
        if query and route.method == "POST":
            raise BadInput(Violation([query[0][0]], "is in the query string; fields go in the JSON body"))
        given += query
    for name, value in given:
        if fields.get(name) not in (None, value):
            raise BadInput(Violation([name], "is given twice, with different values"))
        fields[name] = value
    return fields


class ApiEndpoint:
    """Serves /api. It is a middleware so that no router or wrapper stands between it and the socket."""

    def __init__(self, app: ASGIApp, instance: Instance) -> None:
        self._app = app
        self._instance = instance

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = path_of(scope)
        if not f"{path}/".startswith(f"{PREFIX}/"):
            return await self._app(scope, receive, send)
        path = path.removeprefix(PREFIX)
        route, in_path = _find(path)
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        if route is None or route.method != method:
            return await _no_route(scope, send, method, path, route)
        operation, headers, given = route.operation, dict(scope["headers"]), [*in_path.items()]
        key = headers.get(b"idempotency-key")
        if key is not None and "idempotency_key" in operation.model_fields:
            given.append(("idempotencyKey", key.decode("latin-1")))
        started = time.perf_counter()
        try:
            engine = await signed_in(self._instance, scope, headers)
            body = await read_body(receive, headers.get(b"content-length"))
            answer = await operation.read(_fields(route, scope, body, given)).run(engine)
        except ClientDisconnect:
            return None
        except Exception as error:
            answer = answer_to(error, operation.answer)
        self._instance.metrics.latency["http"].observe(time.perf_counter() - started)
        return await respond(send, status_of(answer), answer)


async def _no_route(scope: Scope, send: Send, method: str, path: str, other: Route | None) -> None:
    if path in ("", "/openapi.json") and method == "GET":
        await respond(send, 200, document() | {"servers": [{"url": scope.get("root_path") or "/"}]})
    # A misspelt route reads as a row's id, whose GET is not what was meant.
    elif other is None or other.path.endswith("}"):
        message = f"There is no such {method} route. {PREFIX}/openapi.json lists them."
        await respond(send, 404, Failure("not-found", False, message, []))
    else:
        refusal = Failure("invalid", False, f"This route takes {other.method}, not {method}.", [])
        await respond(send, 405, refusal, (b"allow", other.method.encode()))
