"""The GraphQL schema. Resolvers only translate: every rule is the engine's."""

import strawberry
from strawberry.schema.config import StrawberryConfig

from .binding import bind
from .mutations import mutation
from .queries import query
from .scalars import SCALARS
from .subscriptions import subscription

schema = strawberry.Schema(
    query.type(), mutation.type(), subscription.type(), config=StrawberryConfig(scalar_map=SCALARS)
)
executable = bind(schema)

__all__ = ["executable", "schema"]
