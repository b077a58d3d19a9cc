"""A long event log, and the reads that must cost the same at any length of it."""

from pathlib import Path

from support.postgres import execute
from waitrow.engine import Caller

ADMIN = Caller(id="boss", admin=True)
QUIET, BUSY = Caller(id="ann", roles=["quiet"]), Caller(id="bob", roles=["busy-0", "busy-1"])

# Each page's caller, filter and length.
PAGES = {
    "no filter": (ADMIN, {}, 50),
    "a quiet namespace": (Caller(id="boss", admin=True, namespace="quiet"), {}, 0),
    "a quiet role's member": (QUIET, {}, 50),
    "a busy role's member": (BUSY, {}, 50),
    "a quiet role": (ADMIN, {"roles": ["quiet"]}, 50),
    "an item key": (ADMIN, {"item_key": "bag-7"}, 1),
    "a quiet actor": (ADMIN, {"actors": ["retired"]}, 50),
    "a busy actor, unseen": (QUIET, {"actors": ["station-1"]}, 0),
    "a rare kind": (ADMIN, {"kinds": ["expired"]}, 50),
    "a rare kind in a busy role": (BUSY, {"kinds": ["expired"]}, 0),
    "a facet": (ADMIN, {"facets": {"order": 7}}, 3),
}


async def seed(url, rows):
    await execute(
        url, f"set seed.rows = {rows}", Path(__file__).with_suffix(".sql").read_text(), "vacuum analyze"
    )
