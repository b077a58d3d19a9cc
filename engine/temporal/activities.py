"""What a workflow's waits do in Postgres. Each can be repeated."""

import msgspec
from temporalio import activity
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from ..engine import Engine
from .messages import (
    CANCEL,
    READ,
    REGISTER,
    Cancellation,
    Refusal,
    Registered,
    Registration,
    Slice,
    pack,
    unpack,
)
from .routes import Routes


class Activities:
    def __init__(self, engine: Engine, routes: Routes, task_queue: str) -> None:
        self._services = engine.services
        self._rights = engine.caller.rights
        self._routes = routes
        self._task_queue = task_queue  # The workflows'.

    @activity.defn(name=REGISTER)
    async def register(self, message: RawValue) -> RawValue:
        wait = unpack(Registration, message)
        route = await self._routes.of(activity.client(), self._task_queue)
        detail = msgspec.structs.asdict(wait.owner) | {"route": route}
        answer = await self._services.writer.submit(
            {"verb": "temporal_register", "declaration": wait.declaration, "detail": detail, **self._rights}
        )
        if not answer.ok:
            return pack(Registered(refusal=Refusal(answer.outcome, answer.message or "")))
        return pack(Registered(msgspec.Raw(msgspec.json.encode(answer.detail))))

    @activity.defn(name=READ)
    async def read(self, message: RawValue) -> RawValue:
        part = unpack(Slice, message)
        data = await self._services.database.fetch(
            bytes | None, "temporal_slice", part.id, part.start, part.size
        )
        if data is None:
            raise ApplicationError(
                f"The row {part.id} was pruned after its workflow ended.", non_retryable=True
            )
        return RawValue(Payload(metadata={"encoding": b"binary/plain"}, data=data))

    @activity.defn(name=CANCEL)
    async def cancel(self, message: RawValue) -> RawValue:
        waits = unpack(Cancellation, message)
        await self._services.database.call("temporal_cancel", waits.chain, waits.signal_keys)
        self._services.doorbell.ring("changes")
        return pack(None)
