"""The engine: everything that waitrow can do, with no server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from .catalog import Catalog
from .database import Database
from .doorbell import Doorbell
from .errors import Unavailable
from .events import Events
from .feed import Feed
from .housekeeping import keep_house
from .migrations import migrate
from .models import Health
from .postgres import private_postgres
from .reads import Reads
from .runs import Runs
from .scope import Services, arguments
from .settings import EngineSettings
from .tasks import background
from .timers import keep_time
from .values import Duration
from .writer import Writer
from .writes import Writes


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
            feed = Feed(database, doorbell)
            await stack.enter_async_context(background(feed.run()))
            if timers:
                await stack.enter_async_context(background(keep_time(database, doorbell)))
                await stack.enter_async_context(background(keep_house(database)))
            yield cls(Services(database, doorbell, writer, feed))

    async def listen(self) -> None:
        """Open the process's one LISTEN connection now, and prove that it works."""
        await self.services.doorbell.listen()

    async def is_ready(self) -> bool:
        """Whether the database takes writes and LISTEN is connected."""
        try:
            writable = await self.services.database.fetch(bool, "is_writable")
        except Unavailable:
            return False
        return writable and self.services.doorbell.is_listening

    async def health(self) -> Health:
        return await self.services.database.fetch(Health, "health")

    async def prune(self, older_than: Duration) -> int:
        """Delete the namespace's rows and runs that ended longer ago than this. Returns how many."""
        seconds = arguments({"older_than": older_than})["older_than"]
        total = 0
        while count := await self._read(int, "prune_settled", seconds):
            total += count
        return total
