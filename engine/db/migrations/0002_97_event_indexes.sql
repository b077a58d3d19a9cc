-- concurrently
-- Hashes keep the entries small and quick to compare. A plain event enters at most the first four.
create index concurrently events_kind on waitrow.events (hashtextextended(namespace || kind, 0), position);
create index concurrently events_role on waitrow.events (hashtextextended(namespace || kind || role, 0), position)
  where role is not null and moved_to is null;
create index concurrently events_actor on waitrow.events (hashtextextended(namespace || kind || actor, 0), position)
  where actor is not null;
create index concurrently events_item on waitrow.events (hashtextextended(namespace || item_key, 0), position)
  where item_key is not null;
create index concurrently events_moved_from on waitrow.events (hashtextextended(namespace || kind || role, 0), position)
  where moved_to is not null;
create index concurrently events_moved_to on waitrow.events (hashtextextended(namespace || kind || moved_to, 0), position)
  where moved_to is not null;
create index concurrently events_handed on waitrow.events (hashtextextended(namespace || kind || previous_role, 0), position)
  where previous_role is not null;
