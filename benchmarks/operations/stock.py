"""A baseline: three of waitrow's fields as Strawberry's guide would write them, on its default settings.

The engine, the token check and uvicorn's loop and parser are waitrow's own, so only GraphQL differs.
"""

import sys
from datetime import datetime

import strawberry
import uvicorn
import uvloop
from strawberry.asgi import GraphQL
from strawberry.scalars import JSON

from waitrow.engine import Engine, Outcome, Status
from waitrow.gql.settings import Settings
from waitrow.gql.web.auth import Authenticator

strawberry.enum(Outcome)
strawberry.enum(Status)


@strawberry.input
class Selector:
    id: strawberry.ID | None = None
    signal_key: str | None = None


@strawberry.input
class Filter:
    roles: list[str]
    statuses: list[Status]


@strawberry.type
class WriteResult:
    outcome: Outcome


@strawberry.type
class Escalation:
    id: strawberry.ID
    signal_key: str | None
    status: Status
    priority: int
    count: int | None
    metadata: JSON
    created_at: datetime


@strawberry.type
class Page:
    nodes: list[Escalation]


def given(input):
    return {name: value for name, value in vars(input).items() if value is not None}


@strawberry.type
class Query:
    @strawberry.field
    async def escalations(self, info: strawberry.Info, filter: Filter, first: int) -> Page:
        return await info.context["engine"].escalations(given(filter), first=first, include=["metadata"])


@strawberry.type
class Mutation:
    @strawberry.mutation
    async def accumulate(
        self, info: strawberry.Info, by: Selector, item_key: str, payload: JSON
    ) -> WriteResult:
        return await info.context["engine"].accumulate(given(by), item_key, payload)

    @strawberry.mutation
    async def resolve_escalation(self, info: strawberry.Info, by: Selector, payload: JSON) -> WriteResult:
        return await info.context["engine"].resolve_escalation(given(by), payload)


async def serve(url, port):
    authenticator = Authenticator(Settings())

    class App(GraphQL):
        async def get_context(self, request, response):
            session = await authenticator.authenticate(request.headers.get("authorization"))
            return {"engine": engine.acting_as(session.caller)}

    async with Engine.connect(url) as engine:
        app = App(strawberry.Schema(Query, Mutation))
        config = uvicorn.Config(app, port=int(port), lifespan="off", access_log=False, timeout_keep_alive=600)
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
