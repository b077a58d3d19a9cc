import asyncio

from releases.upgrading import apply, release


async def test_more_processes_than_the_pooler_has_connections_migrate_at_once(provider):
    site = provider.site("pooled")
    newer = release(
        "alter type waitrow.kind add value 'next'",
        "-- concurrently\ncreate index concurrently next on waitrow.escalations (id) where kind = 'next'",
        "comment on index waitrow.next is 'It exists.'",
    )
    await asyncio.gather(*(apply(site.database_url, newer, listen_url=site.listen_url) for _ in range(5)))
