"""The tools on the MCP SDK. This is the only module that imports it."""

import json
from importlib.metadata import version
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from waitrow.engine import Engine
from waitrow.engine.interface import limits

from ..rest.spelling import Spelling
from .tools import INSTRUCTIONS, TOOLS

_CALL = "waitrow.call"


def _listing(name: str, tool: Spelling) -> types.Tool:
    operation = tool.operation
    choosing = "\n\nChoose the row with exactly one of: `id`, `signalKey`, `series`, or `key` and `value`."
    return types.Tool(
        name=name,
        description=operation.description + choosing * tool.chooses_any_way,
        input_schema=tool.request_schema(),
        output_schema=tool.answer_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=not operation.writes, destructive_hint=operation.destructive, open_world_hint=False
        ),
    )


_LISTINGS = {name: _listing(name, tool) for name, tool in TOOLS.items()}


async def _list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[*_LISTINGS.values()])


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    if params.name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    assert context.request is not None
    engine, arguments = context.request.scope[_CALL]
    answer = await TOOLS[params.name].answer(engine, {} if arguments is None else arguments)
    text = msgspec.json.encode(answer.body)
    return types.CallToolResult(
        content=[types.TextContent(text=text.decode())],
        # Clients hold structured content to the output schema, which a failure does not fit.
        structured_content=None if answer.failed else msgspec.json.decode(text),
        is_error=answer.status >= 400,
    )


_SERVER = Server(
    "waitrow",
    version=version("waitrow"),
    instructions=INSTRUCTIONS,
    get_tool_input_schema=lambda name: None,  # No field travels in a header, so none needs comparing.
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
)


async def serve(engine: Engine, message: Any, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one JSON-RPC message, acting through `engine`."""
    arguments = None
    match message:
        # The arguments go round the SDK, whose parser refuses odd JSON without saying where it is.
        case {"method": "tools/call", "params": dict(params)}:
            arguments = params.pop("arguments", None)
    try:
        body = json.dumps(message).encode()
    except RecursionError:
        body = b""  # The SDK's parser allows far less nesting, and answers this as it would that.
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    # Nothing outlives a request, so any server can take the next one.
    manager = StreamableHTTPSessionManager(
        _SERVER, json_response=True, stateless=True, max_request_body_size=limits.REQUEST_BYTES
    )
    async with manager.run():
        await manager.handle_request({**scope, _CALL: (engine, arguments)}, replay, send)
