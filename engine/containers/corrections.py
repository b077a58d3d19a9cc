"""Putting right what a closed row is said to hold."""

from typing import Annotated

from pydantic import AfterValidator
from typing_extensions import Doc

from ..calls.arguments import IdempotencyKey
from ..calls.declare import command
from ..core.keys import tidy
from ..core.values import Text
from ..waits.arguments import ItemKey, OneRow


def _said(reason: str) -> str:
    if not tidy(reason):
        raise ValueError("must not be blank")
    return reason


@command("correct", destructive=True)
def correct_item(
    by: Annotated[OneRow, Doc("The closed row that holds the item.")],
    item_key: ItemKey,
    *,
    to: Annotated[OneRow | None, Doc("An open row to put it in.")] = None,
    reason: Annotated[Text, AfterValidator(_said), Doc("Why, for the record.")],
    idempotency_key: IdempotencyKey = None,
) -> None:
    """Take an item out of a closed accumulator, and perhaps into an open one, which then answers. What the
    closed row delivered stays as it was."""
