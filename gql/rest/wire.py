"""Who asks, and how answers travel, for /api and /mcp alike."""

from typing import Any

import msgspec
from starlette.types import Scope, Send

from waitrow.engine import Engine
from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.models import Outcome

from ..web.body import send_body
from ..web.errors import problem
from ..web.instance import Instance
from .answers import Answer, Failure, Result


def path_of(scope: Scope) -> str:
    """An HTTP request's path inside the app, less any trailing slash. Other scopes have none."""
    path: str = scope["path"] if scope["type"] == "http" else ""
    return path.removeprefix(scope.get("root_path", "")).rstrip("/")


async def signed_in(instance: Instance, scope: Scope, headers: dict[bytes, bytes]) -> Engine:
    """The engine, acting for whoever sent the request."""
    session = await instance.sign_in(scope, headers)
    return instance.engine.for_response(session.caller)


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
