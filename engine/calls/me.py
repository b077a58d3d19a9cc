"""Who a session acts for."""

from dataclasses import dataclass
from typing import Annotated

from typing_extensions import Doc

from .declare import read
from .session import Session


@dataclass(slots=True)
class Caller:
    """Who a token speaks for, and what it allows."""

    id: Annotated[str, Doc("The token's `sub`.")]
    email: Annotated[str | None, Doc("The token's `email`.")]
    roles: Annotated[list[str], Doc("The roles whose rows the caller may see, create and write.")]
    watch: Annotated[list[str], Doc("The roles whose rows the caller may only see.")]
    admin: Annotated[bool, Doc("Whether the caller may do everything in the namespace.")]
    namespace: Annotated[str, Doc("The namespace that holds all that the caller reads and writes.")]


@read
async def me(session: Session) -> Caller:
    """The caller, as the token describes them: who they are, and which roles they have."""
    caller = session.caller
    return Caller(
        caller.id or "", caller.email, [*caller.roles], [*caller.watch], caller.admin, caller.namespace
    )
