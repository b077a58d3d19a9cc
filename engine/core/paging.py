"""Keyset pages and their opaque cursors."""

import base64
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from .errors import BadInput
from .models import Page, Violation
from .values import parse

T = TypeVar("T")


def page(nodes: list[T], first: int, cursor_of: Callable[[T], str]) -> Page[T]:
    """The page for a read that asked for one node more than `first`."""
    return Page(nodes[:first], len(nodes) > first, cursor_of)


def write_cursor(listing: str, place: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode([listing, place])).decode()


def read_cursor(listing: str, shape: Any, cursor: str | None) -> Any:
    """The place that `cursor` marks, which must come from the same kind of listing."""
    if cursor is None:
        return None
    try:
        source, place = msgspec.json.decode(base64.urlsafe_b64decode(cursor))
        if source == listing:
            return parse(shape, place)
    except (ValueError, TypeError, RecursionError, BadInput):
        pass
    raise BadInput(Violation(["after"], f"is not a cursor from a listing of {listing}"))
