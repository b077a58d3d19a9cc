"""Reading a request's body, within the limit that every interface shares."""

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from waitrow.engine import limits
from waitrow.engine.errors import LimitExceeded


class TooLarge(LimitExceeded):
    status = 413

    def __init__(self) -> None:
        super().__init__(f"A request may be at most {limits.REQUEST_BYTES // limits.MIB} MiB.")


async def read_body(
    receive: Receive, content_length: bytes | None, limit: int = limits.REQUEST_BYTES
) -> bytes:
    """The whole body. Raises `TooLarge` as soon as it is known to be, or `ClientDisconnect`."""
    if content_length and int(content_length) > limit:
        raise TooLarge
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > limit:
            raise TooLarge
        if not message.get("more_body"):
            return b"".join(chunks)
