"""Taking over two of uvicorn's ways to close a websocket, which ASGI gives an app no say in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from starlette.types import Receive
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol


@contextmanager
def closing_by_ourselves(
    receive: Receive, stalled: Callable[[], None], stopping: Callable[[], None]
) -> Iterator[None]:
    """Has uvicorn call these in place of closing.

    It would close a stalled client with 1011, which graphql-ws takes as final. At shutdown it would close
    before the client could say how far it has read. A host's own uvicorn does both, so no option will do.
    """
    protocol = getattr(receive, "__self__", None)
    if not isinstance(protocol, WebSocketsSansIOProtocol):
        yield
        return
    is_stopping = False

    def shutdown() -> None:
        nonlocal is_stopping
        is_stopping = True
        stopping()

    vars(protocol).update(keepalive_timeout=stalled, shutdown=shutdown)
    try:
        yield
    finally:
        del protocol.keepalive_timeout, protocol.shutdown
        if is_stopping and not protocol.transport.is_closing():
            protocol.shutdown()  # Or it would wait for the client to echo the close.
