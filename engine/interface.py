"""What an interface is built from. `waitrow.gql` uses these names and `waitrow.engine`'s, and no others."""

from .access.revocations import Revocations
from .calls.declare import LINKS, Arguments, Declared, Link, Operation, Query
from .calls.selection import SELF, Pick, Selection, whole
from .core import limits
from .core.exact_json import Misplaced, encode_exactly
from .core.shapes import (
    NO_DEFAULT,
    Mark,
    Member,
    Named,
    Scalar,
    Shape,
    described,
    published,
    shape_of,
)
from .core.tasks import background, cancel_all, patiently
from .core.tracing import is_tracing, mark_failed, span
from .core.values import Duration, Moment, parse, too_many_faults
from .engine import OPERATIONS
from .events.bookmarks import Bookmarks
from .events.event import WhichEvents
from .events.tailer import read_event_cursor
from .webhooks.receiving import Reception, receive
from .workflows.definitions import WorkflowType, workflows_in
from .workflows.runtime.checking import Check

__all__ = [
    "LINKS",
    "NO_DEFAULT",
    "OPERATIONS",
    "SELF",
    "Arguments",
    "Bookmarks",
    "Check",
    "Declared",
    "Duration",
    "Link",
    "Mark",
    "Member",
    "Misplaced",
    "Moment",
    "Named",
    "Operation",
    "Pick",
    "Query",
    "Reception",
    "Revocations",
    "Scalar",
    "Selection",
    "Shape",
    "WhichEvents",
    "WorkflowType",
    "background",
    "cancel_all",
    "described",
    "encode_exactly",
    "is_tracing",
    "limits",
    "mark_failed",
    "parse",
    "patiently",
    "published",
    "read_event_cursor",
    "receive",
    "shape_of",
    "span",
    "too_many_faults",
    "whole",
    "workflows_in",
]
