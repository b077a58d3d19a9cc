"""Ways to call an engine method. Each `prepare` does its encoding early, and gives a call or None."""

import json
from functools import partial
from urllib.parse import urlencode

from graphql import build_client_schema, get_introspection_query
from pydantic.alias_generators import to_camel

from load import graphql, request
from waitrow.engine import Caller


def camel(arguments):
    return {to_camel(name): value for name, value in arguments.items()}


class Interface:
    def __init__(self, engine, server, send):
        self.engine, self.server, self.send = engine, server, send

    async def sign_in(self, role, admin):
        self.token = self.server.token("ann", roles=[role], admin=admin)


class Python(Interface):
    async def sign_in(self, role, admin):
        self.ann = self.engine.acting_as(Caller(id="ann", roles=(role,), admin=admin))

    def prepare(self, case, arguments):
        return partial(getattr(self.ann, case.method), **arguments)


class GraphQL(Interface):
    schema = None

    async def sign_in(self, role, admin):
        await super().sign_in(role, admin)
        if not self.schema:
            answer = await self.send(graphql(get_introspection_query(), {}, self.token))
            self.schema = build_client_schema(json.loads(answer)["data"])

    def prepare(self, case, arguments):
        name, variables, fields = to_camel(case.method), camel(arguments), case.fields
        if name == "createEscalation":
            variables = {"idempotencyKey": variables.pop("idempotencyKey", None), "input": variables}
        elif name == "moveItem":
            variables["from"] = variables.pop("by")
        elif name == "items":
            name, fields = "escalation", f"items {{ {fields} }}"
        root = self.schema.query_type if case.reads else self.schema.mutation_type
        declared = ", ".join(f"${key}: {root.fields[name].args[key].type}" for key in variables)
        passed = ", ".join(f"{key}: ${key}" for key in variables)
        document = f"{root.name.lower()}({declared}) {{ {name}({passed}) {{ {fields} }} }}"
        return partial(
            self.send, graphql(document.replace("()", "").replace("{  }", ""), variables, self.token)
        )


class Stock(GraphQL):
    def prepare(self, case, arguments):
        return super().prepare(case, arguments) if case.stock else None


def flat(method, arguments):
    """The arguments as the HTTP routes and the MCP tools spell them, and how they select their row."""
    body, way = camel(arguments), None
    if by := body.pop("by", None):
        [way] = by
        body |= by.get("facet", by)
    if method in ("resolve_escalation", "fill_batch_item"):
        body["resolverPayload"] = body.pop("payload")
    if method == "items":
        body["first"] = 100  # As the others do by default.
    body |= body.pop("filter", {})
    return body, way


class HTTP(Interface):
    # A method's route for each way of selecting.
    ROUTES = {
        "create_escalation": {None: "POST escalations"},
        "escalation": {"id": "GET escalations/{}", "signalKey": "GET escalations/by-signal-key"},
        "escalations": {None: "POST escalations/search-by-facets"},
        "items": {"id": "GET escalations/{}/items", "signalKey": "GET escalations/items-by-signal-key"},
        "cancel_escalations": {None: "POST escalations/bulk-cancel"},
        "terminate_workflow": {None: "POST workflows/{}/terminate"},
    } | {
        method: {
            "id": f"POST escalations/{{}}/{verb}",
            "signalKey": f"POST escalations/{verb}-by-signal-key",
            "facet": f"POST escalations/{verb}-by-metadata",
        }
        for method, verb in {
            "resolve_escalation": "resolve",
            "fill_batch_item": "resolve-batch-item",
            "accumulate": "accumulate",
            "reciprocal_add": "accumulate",
            "remove_item": "remove-item",
            "flag_batch_item": "flag-batch-item",
            "claim_escalation": "claim",
            "release_escalation": "release",
            "cancel_escalation": "cancel",
        }.items()
    }

    def prepare(self, case, arguments):
        body, way = flat(case.method, arguments)
        if not (route := self.ROUTES.get(case.method, {}).get(way)):
            return None
        method, path = route.format(body.pop("id", "")).split()
        headers = {"Idempotency-Key": body.pop("idempotencyKey")} if "idempotencyKey" in body else {}
        if method == "GET":
            path, body = f"{path}?{urlencode(body)}", None
        return partial(self.send, request(method, f"/api/{path}", body, self.token, headers))


class MCP(Interface):
    TOOLS = {  # noqa: RUF012
        "accumulate": "accumulate_item",
        "reciprocal_add": "accumulate_item",
        "remove_item": "remove_item",
        "items": "get_escalation_items",
        "resolve_escalation": "resolve_escalation",
        "release_escalation": "release_escalation",
        "escalations": "search_escalations",
        "escalation": "get_escalation",
        "claim_escalation": "claim_escalation",
        "fill_batch_item": "fill_batch_item",
        "flag_batch_item": "flag_batch_item",
    }

    def prepare(self, case, arguments):
        body, way = flat(case.method, arguments)
        if not (tool := self.TOOLS.get(case.method)):
            return None
        if (tool, way) == ("resolve_escalation", "signalKey"):
            tool = "resolve_by_signal_key"
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": body},
        }
        headers = {"Accept": "application/json, text/event-stream"}
        return partial(self.send, request("POST", "/mcp", message, self.token, headers))


INTERFACES = {"Engine": Python, "GraphQL": GraphQL, "Stock": Stock, "HTTP": HTTP, "MCP": MCP}
