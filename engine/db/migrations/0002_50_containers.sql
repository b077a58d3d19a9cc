-- `rules` is null on a row that has none, which is all that a plain add looks at.
alter table waitrow.escalations add column rules jsonb, add column totals jsonb;
alter table waitrow.items add column contains_id uuid;

-- These are tables of their own, since every index on rows or items would slow the adds that need none.

-- Where each key of an exclusive group is.
create table waitrow.placements (
  key text not null,
  exclusive text not null,
  namespace text not null,
  escalation_id uuid not null,
  primary key (key, exclusive, namespace)
);

-- The container that a row is in.
create table waitrow.nestings (
  escalation_id uuid primary key,
  container_id uuid not null
);
create index nestings_container on waitrow.nestings (container_id);

create table waitrow.series (
  namespace text not null,
  name text not null,
  version int not null,
  role text,
  closes text,
  zone text,
  workflow text,
  declaration json not null,     -- as `create_row` takes it
  shown json not null,           -- as `saveSeries` takes it
  primary key (namespace, name)
);

-- The open row of each key of a series.
create table waitrow.open_rows (
  key text not null,
  series text not null,
  namespace text not null,
  escalation_id uuid not null,
  primary key (key, series, namespace)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
