-- The role that the event's row has since been handed to, if that is another.
alter table waitrow.events add column moved_to text;

-- Hand-overs whose row's events have their `moved_to` only up to the position `done`.
create table waitrow.moves (
  position bigint primary key,
  done bigint not null default 0,
  escalation_id uuid not null,
  namespace text not null
);
insert into waitrow.moves (position, escalation_id, namespace)
select max(v.position), e.id, e.namespace from waitrow.events v join waitrow.escalations e on e.id = v.escalation_id
where v.role is distinct from e.role group by e.id;

-- Counts of the events in each `grain` seconds from `at`. `holder` is the role that their rows have now.
-- The hours are counted a second time `by_actor`.
create table waitrow.tallies (
  at timestamptz not null,
  key bigint not null,           -- a hash of `role`, `holder` and `actor`, which may be null
  grain int not null,
  created int not null,
  added int not null,
  removed int not null,
  resolved int not null,
  expired int not null,
  cancelled int not null,
  by_actor boolean not null,
  namespace text not null,
  role text,
  holder text,
  actor text,
  primary key (namespace, by_actor, grain, at, key)
) with (fillfactor = 80);

-- One row: the position up to which the log is in the tallies, and how often rows have been pruned.
create table waitrow.tallied (
  only_row boolean primary key default true check (only_row),
  position bigint not null default 0,
  prunings bigint not null default 0
);
insert into waitrow.tallied default values;
