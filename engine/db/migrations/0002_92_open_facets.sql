-- concurrently
-- Both halves say the same. The second, which no other index has, lets a pinned plan ask for this one.
create index concurrently escalations_open_facets on waitrow.escalations using gin (metadata jsonb_path_ops)
  with (fastupdate = off) where metadata <> '{}' and status = 'pending' or settled_at is null and not metadata <@ '{}';
drop index concurrently if exists waitrow.escalations_pending_facets;
