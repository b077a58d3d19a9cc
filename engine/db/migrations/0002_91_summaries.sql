-- What no index on rows can give. `search/summaries.sql` fills and keeps both.

-- Changes in the number of each role's pending rows. Writers only append, so they never wait for each other.
create table waitrow.queue_changes (
  id bigint generated always as identity,
  change bigint not null,
  namespace text not null,
  role text not null,
  primary key (namespace, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

-- Numeric facets, near enough to find the candidates for a range.
create table waitrow.numbers (
  facet bigint,                  -- a hash of the namespace and the key
  value float8,
  escalation_id uuid,
  primary key (facet, value, escalation_id)
);
