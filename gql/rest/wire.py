"""From bytes to fields and from answers to bytes, for /api and /mcp alike."""

import json
from typing import Any

import msgspec
from starlette.datastructures import State
from starlette.types import Scope, Send

from waitrow.engine import Engine
from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.models import Outcome, Violation

from ..web.body import send_body
from ..web.errors import problem
from .answers import Answer, Failure, Result


def path_of(scope: Scope) -> str:
    """An HTTP request's path inside the app, less any trailing slash. Other scopes have none."""
    path: str = scope["path"] if scope["type"] == "http" else ""
    return path.removeprefix(scope.get("root_path", "")).rstrip("/")


async def signed_in(state: State, headers: dict[bytes, bytes]) -> Engine:
    """The engine, acting for the bearer of the request's token."""
    session = await state.authenticator.authenticate(headers.get(b"authorization", b"").decode("latin-1"))
    engine: Engine = state.engine.for_response(session.caller)
    return engine


def read_json(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        pass
    # The slower reader takes a BOM and UTF-16, and finds the line of a fault. It also lets NaN and
    # lone surrogates through, to be refused with their paths.
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError as error:
        cause = f"is not UTF-8, at byte {error.start}"
    except ValueError:
        cause = "holds a number of more than 4000 digits"
    except RecursionError:
        cause = "is nested more than 64 deep"
    raise BadInput(Violation([], f"The body {cause}."))


def answer_to(error: Exception, expected: type[Answer] = Failure) -> Answer:
    """What a client is told of an error. A malformed write is answered as a write."""
    if isinstance(error, BadInput):
        shape: Any = expected if issubclass(expected, Result) else Failure
        refusal: Answer = shape(Outcome.INVALID, False, str(error), error.violations)
        return refusal
    found = problem(error)
    return Failure(found.details["code"].lower().replace("_", "-"), False, found.message, [])


async def respond(send: Send, status: int, answer: object, *extra: tuple[bytes, bytes]) -> None:
    await send_body(send, status, b"application/json", msgspec.json.encode(answer), *extra)
