alter type waitrow.run_status add value 'queued';

-- What each worker's code declares, by type. Two versions of the code may be alive at once.
create table waitrow.declarations (
  worker uuid primary key,
  declared jsonb not null,
  started_at timestamptz not null,
  seen_at timestamptz not null   -- by the real clock, which no test moves
);

-- The declaration that is in force.
alter table waitrow.workflow_types
  add column schedule jsonb,
  add column run_limit jsonb,
  add column regroup_after bigint;  -- open runs with a higher number have yet to come under a new limit

create table waitrow.schedules (
  type text not null,
  namespace text not null,
  cron text,                     -- null while no longer declared, so that a pause outlasts a rollback
  zone text,
  paused boolean not null default false,
  since timestamptz not null,    -- when it was declared, changed or resumed: earlier ticks do not count
  next_at timestamptz,           -- null until a worker has worked it out
  last_run bigint,
  primary key (type, namespace)
);

alter table waitrow.runs add column limited boolean;

-- A limited run's place in the line of its namespace, type and key. Beside the run, so that others pay no index.
create table waitrow.places (
  run bigint primary key,
  type text not null,
  line uuid not null,
  taken boolean not null         -- under way, rather than queued
) with (autovacuum_vacuum_scale_factor = 0.02);
create index places_in_line on waitrow.places (line, taken, run);

-- Lines that may be able to move. Writers only append, so they never wait for each other.
create table waitrow.nudges (
  type text not null,
  line uuid not null,
  id bigint generated always as identity,
  primary key (type, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
