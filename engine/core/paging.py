"""Keyset pages."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(slots=True)
class Page(Generic[T]):
    """A page of a listing. Pass `end_cursor` as `after` for the next."""

    nodes: list[T]
    has_next_page: bool
    end_cursor: str | None
