"""What `waitrow demo` runs: a warehouse, a parcel hub and their approvals, kept in motion."""

import asyncio
import itertools
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import structlog

from waitrow.engine import Engine, Unavailable
from waitrow.engine.interface import WorkflowType

from . import approvals, hub, warehouse
from .approvals import approve_contract, approve_spend
from .hub import cage_bag, dispatch_truck, load_cage
from .slots import VISITOR, fill
from .warehouse import assemble_order, book_pickup, pack_bin, place_bag, ship_bin

if TYPE_CHECKING:
    from ...web.auth import Authenticator

ROLES = ["approvals", "assembly", "bag", "bin", "finance", "hub"]
TICK = 1.5  # seconds between the scanners' moves
KEEP = "30m"  # how long settled rows and ended runs stay

WORKFLOWS: list[WorkflowType[Any, Any]] = [
    pack_bin,
    ship_bin,
    place_bag,
    assemble_order,
    book_pickup,
    approve_spend,
    approve_contract,
    cage_bag,
    load_cage,
    dispatch_truck,
]

log = structlog.get_logger()


async def keep_moving(engine: Engine) -> None:
    """Start work, play the scanners, stations and voters, and clear away what is old, until cancelled."""
    await warehouse.set_up(engine)
    await approvals.set_up(engine)
    hub_is_open = False
    for tick in itertools.count():
        try:
            hub_is_open = hub_is_open or await hub.set_up(engine)
            await fill(engine, warehouse.WORK + approvals.WORK)
            await warehouse.move(engine, tick)
            await approvals.move(engine, tick)
            await hub.move(engine)
            if tick % 100 == 0:
                await engine.prune(KEEP)
        except Unavailable as error:
            log.warning("demo paused", reason=str(error))
        await asyncio.sleep(TICK)


def links(base_url: str, authenticator: "Authenticator") -> list[tuple[str, str]]:
    """Signed-in links. A token rides in the fragment, which browsers never send to a server."""
    week = timedelta(days=7)
    visitor = authenticator.issue(VISITOR, admin=True, expires_in=week)
    wall = authenticator.issue("wall", watch=ROLES, expires_in=week)
    base_url = base_url.rstrip("/")
    return [
        ("GraphiQL", f"{base_url}/graphql#token={visitor}"),
        ("Board", f"{base_url}/#token={visitor}"),
        ("Station", f"{base_url}/#/stations/{hub.STATION}?token={visitor}"),
        ("Wall display", f"{base_url}/#token={wall}"),
    ]
