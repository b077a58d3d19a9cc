"""The engine: everything that waitrow can do, with no server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Self

from .calls.batcher import Writer
from .calls.session import Services, arguments
from .catalog.forms import Catalog
from .core.loops import Loops
from .core.models import Health
from .core.values import Duration
from .db.doorbell import Doorbell
from .db.migrating import migrate
from .db.pool import Database
from .db.private import private_postgres
from .events.queries import Events
from .events.tailer import Feed
from .search.rows import Reads
from .settings import EngineSettings
from .upkeep.housekeeping import Housekeeper
from .upkeep.readiness import faults, watch_for_upgrade
from .waits.timers import keep_time
from .waits.writes import Writes
from .workflows.runs import Runs


class Engine(Writes, Reads, Events, Catalog, Runs):
    """Trusted access to one database. Its methods are GraphQL's fields, in snake case."""

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, url: str | None = None, *, settings: EngineSettings | None = None, timers: bool = True
    ) -> AsyncIterator[Self]:
        """Migrate and open the database at `url`, or else the one that the settings name."""
        settings = settings or EngineSettings()
        async with AsyncExitStack() as stack:
            url = url or settings.database_url
            if url is None:
                url = await asyncio.to_thread(stack.enter_context, private_postgres(settings.data_dir))
            database = await stack.enter_async_context(Database.open(url, settings))
            await migrate(database)
            doorbell = await stack.enter_async_context(Doorbell(database, settings.listen_url or url))
            writer = await stack.enter_async_context(Writer(database, doorbell))
            feed, loops, enter = Feed(database, doorbell), Loops(), stack.enter_async_context
            services = Services(database, doorbell, writer, feed, loops)
            await enter(feed.running(loops))
            await enter(loops.running("Watching for upgrades", partial(watch_for_upgrade, services)))
            if timers:
                await enter(loops.running("Firing timers", partial(keep_time, database, doorbell)))
                await enter(loops.running("Pruning", Housekeeper(database).turn))
            yield cls(services)

    async def listen(self) -> None:
        """Open the process's one LISTEN connection now, and prove that it works."""
        await self.services.doorbell.listen()

    async def is_ready(self) -> bool:
        """Whether the database takes this process's writes, and LISTEN and every background loop work."""
        return not await self.why_not_ready()

    async def why_not_ready(self) -> list[str]:
        """A sentence for each reason that `is_ready` is false."""
        return await faults(self.services)

    async def health(self) -> Health:
        return await self.services.database.fetch(Health, "health")

    async def prune(self, older_than: Duration) -> int:
        """Delete the namespace's rows and runs that ended longer ago than this. Returns how many."""
        seconds = arguments({"older_than": older_than})["older_than"]
        total = 0
        while count := await self._read(int, "prune_settled", seconds):
            total += count
        return total
