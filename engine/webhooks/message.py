"""An event as the Standard Webhooks specification has it sent."""

from dataclasses import is_dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from ..core.shapes import published
from ..events.event import Event


def _shown(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_shown, value)]
    if is_dataclass(value):
        return {each.wire_name: _shown(getattr(value, each.name)) for each in published(type(value))}
    return value


def body_of(event: Event) -> bytes:
    return msgspec.json.encode(
        {"type": f"escalation.{event.kind}", "timestamp": event.at, "data": _shown(event)}
    )


def headers_for(id: str, body: bytes, secrets: list[str]) -> dict[str, str]:
    from standardwebhooks import Webhook

    now = datetime.now(UTC)
    return {
        "content-type": "application/json",
        "user-agent": "waitrow",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign(id, now, body) for secret in secrets),
    }
