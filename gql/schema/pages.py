"""The engine's pages, in the shape of Relay connections."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from waitrow.engine.core.models import Page

T = TypeVar("T")


@dataclass(slots=True)
class Edge(Generic[T]):
    page: Page[T]
    node: T

    @property
    def cursor(self) -> str:
        return self.page.cursor_of(self.node)


class Connection(Generic[T]):
    """It is its own `pageInfo`. Resolvers fill in `total_count` only when it is selected."""

    __slots__ = ("_page", "has_next_page", "has_previous_page", "nodes", "total_count")

    def __init__(self, page: Page[T], after: str | None, total_count: int = 0) -> None:
        self._page = page
        self.nodes = page.nodes
        self.has_next_page = page.has_next_page
        self.has_previous_page = after is not None
        self.total_count = total_count

    @property
    def edges(self) -> list[Edge[T]]:
        return [Edge(self._page, node) for node in self.nodes]

    @property
    def page_info(self) -> "Connection[T]":
        return self

    @property
    def start_cursor(self) -> str | None:
        return self._page.cursor_of(self.nodes[0]) if self.nodes else None

    @property
    def end_cursor(self) -> str | None:
        return self._page.end_cursor
