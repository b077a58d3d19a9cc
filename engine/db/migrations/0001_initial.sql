create type waitrow.kind as enum ('single', 'batch', 'accumulator');
create type waitrow.status as enum ('pending', 'resolved', 'expired', 'cancelled');
create type waitrow.run_status as enum ('running', 'waiting', 'completed', 'failed', 'terminated');

-- Users' documents are `json`, which keeps their text. Only what is searched is `jsonb`.

-- One row per wait. No index covers a column that an add changes, so adds stay heap-only.
create table waitrow.escalations (
  id uuid primary key default gen_random_uuid(),
  namespace text not null,
  signal_key text,
  kind waitrow.kind not null,
  status waitrow.status not null default 'pending',
  version int not null default 0,
  role text,
  priority int not null,
  schema_version int,
  run bigint,                    -- the built-in run to wake
  workflow_id text,
  count int,                     -- items held
  max int,                       -- an accumulator's cap, or a batch's declared keys
  arrivals int not null,         -- the position of the latest item
  bytes int not null,            -- the size of the items and flags
  resolve_at_max boolean not null,
  replaces boolean not null,     -- `unique: false`
  partial_on_timeout boolean not null,
  wake_on_flag boolean not null,
  idle_timeout interval,
  assigned_to text,
  claimed_until timestamptz,
  deadline timestamptz,
  idle_until timestamptz,
  look_at timestamptz,           -- the timer: never after the three above, but it may be early
  created_at timestamptz not null,
  updated_at timestamptz not null,
  settled_at timestamptz,
  trigger text,
  type text,
  subtype text,
  description text,
  entity text,
  workflow_type text,
  metadata jsonb not null,
  envelope json not null,
  lookups jsonb,
  resolver_payload json,
  resolution json
) with (fillfactor = 80, autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05);

create unique index escalations_signal on waitrow.escalations (signal_key, namespace) where signal_key is not null;
create index escalations_queue on waitrow.escalations (role, namespace, priority, created_at, id)
  where status = 'pending';
create index escalations_pending on waitrow.escalations (namespace, priority, created_at, id) where status = 'pending';
create index escalations_age on waitrow.escalations (created_at, id);
create index escalations_settled on waitrow.escalations (settled_at) where settled_at is not null;
create index escalations_timer on waitrow.escalations (look_at) where look_at is not null;
create index escalations_workflow on waitrow.escalations (workflow_id) where workflow_id is not null;
-- Every search reads a GIN index's whole pending list, so these keep none.
create index escalations_facets on waitrow.escalations using gin (metadata jsonb_path_ops)
  with (fastupdate = off) where metadata <> '{}';
create index escalations_pending_facets on waitrow.escalations using gin (metadata jsonb_path_ops)
  with (fastupdate = off) where metadata <> '{}' and status = 'pending';

-- An accumulator's entries, and a batch's declared keys whether open or filled.
create table waitrow.items (
  escalation_id uuid not null,
  key text not null,
  slot int,                      -- the place in a batch's declaration
  position int,                  -- the place in arrival order; null while open
  size int,
  at timestamptz,
  reciprocal_id uuid,
  actor text,
  payload json,
  primary key (key, escalation_id)
);
create index items_arrival on waitrow.items (escalation_id, position) where position is not null;
create index items_declared on waitrow.items (escalation_id, slot) where slot is not null;
create index items_open on waitrow.items (key) where position is null;

create table waitrow.flags (
  escalation_id uuid not null,
  key text not null,
  size int not null,
  at timestamptz not null,
  label text not null,
  actor text,
  payload json,
  primary key (escalation_id, key)
);

-- A write leaves its event in the outbox. `publish` moves committed ones to the log and numbers them.
create table waitrow.outbox (
  id bigint generated always as identity,
  txid xid8 not null default pg_current_xact_id(),
  at timestamptz not null,
  escalation_id uuid not null,
  version int not null,
  count int,
  remaining int,
  reciprocal_id uuid,
  namespace text not null,
  kind text not null,
  change text,                   -- added, removed or flagged
  role text,
  previous_role text,
  actor text,
  item_key text
);
create index outbox_txid on waitrow.outbox (txid);

create table waitrow.events (position bigint primary key, like waitrow.outbox);
alter table waitrow.events drop column id, drop column txid;
create index events_row on waitrow.events (escalation_id, position);
create index events_time on waitrow.events (namespace, at);
-- The log is never empty, so that its end always has a cursor.
insert into waitrow.events (position, at, escalation_id, version, namespace, kind)
values (0, clock_timestamp(), gen_random_uuid(), 0, '', 'created');

-- One row: the publishers' lock, and the snapshot up to which the outbox is known to be empty.
create table waitrow.publisher (snapshot pg_snapshot, server_started timestamptz) with (fillfactor = 10);
insert into waitrow.publisher default values;

create table waitrow.forms (
  id uuid not null unique default gen_random_uuid(),
  namespace text not null,
  role text not null,
  version int not null,
  schema json not null,
  item_schema json,
  primary key (namespace, role, version)
);

create table waitrow.knowledge (
  id uuid not null default gen_random_uuid(),
  namespace text not null,
  domain text not null,
  key text not null,
  version int not null,
  data json not null,
  primary key (namespace, domain, key, version)
);

-- Writes that arrived before their wait.
create table waitrow.held (
  id bigint generated always as identity primary key,
  namespace text not null,
  signal_key text not null,
  sender text,
  item_key text,
  held_until timestamptz not null,
  outcome text not null default 'held',
  command json
);
create index held_signal on waitrow.held (signal_key);
create index held_sender on waitrow.held (sender) where outcome = 'held';
create index held_lapse on waitrow.held (held_until);

-- The answers of writes that carried an idempotency key.
create table waitrow.receipts (
  key uuid primary key,
  fingerprint uuid not null,
  at timestamptz not null,
  answer json
) with (fillfactor = 70);
create index receipts_age on waitrow.receipts (at);

create table waitrow.workflow_types (type text primary key, roles text[] not null);

create table waitrow.runs (
  number bigint generated always as identity primary key,
  namespace text not null,
  id text not null,
  type text not null,
  status waitrow.run_status not null,
  parent bigint,
  dormant boolean not null,      -- a child that its parent has yet to release
  run_at timestamptz,            -- when a worker should take it; while leased, when the lease lapses
  lease uuid,                    -- the fence: only its holder's checkpoints land
  turns int not null default 0,  -- counts answers, and so orders them
  takeovers int not null default 0,
  created_at timestamptz not null,
  ended_at timestamptz,
  error text,
  failed_on text,                -- the entry whose error failed the run
  input json,
  result json,
  unique (id, namespace)
) with (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
create index runs_due on waitrow.runs (type, run_at) where run_at is not null;
create index runs_children on waitrow.runs (parent, dormant) where parent is not null;
create index runs_ended on waitrow.runs (ended_at) where ended_at is not null;

-- A run's history: each thing that it asked for and, in time, the answer.
create table waitrow.entries (
  run bigint not null,
  key text not null,
  shape text,                    -- what else must match on replay
  asked int not null,            -- the last turn that the run had seen when it asked
  turn int,
  due_at timestamptz,
  answered_at timestamptz,
  outcome json,                  -- null for a wait that settled: its row is the answer
  primary key (run, key)
);
create index entries_answered on waitrow.entries (run, turn) where turn is not null;
create index entries_sleeping on waitrow.entries (run, due_at) where due_at is not null;

-- A row that a Temporal workflow waits on, and the outbox for its one wake.
create table waitrow.temporal_waits (
  escalation_id uuid primary key,
  route text not null,           -- the Temporal namespace and task queue whose workers relay it
  workflow_id text not null,
  chain text not null,           -- the first run's id, which continue-as-new, retry and reset keep
  generation bigint not null,    -- how many times the chain had continued as new
  shape text not null,
  wake_at timestamptz,           -- when a relay should send the wake; null while none is owed
  check_at timestamptz           -- when to ask whether the workflow lives; null once it needs the row no more
);
create index temporal_wakes on waitrow.temporal_waits (route, wake_at) where wake_at is not null;
create index temporal_checks on waitrow.temporal_waits (route, check_at) where check_at is not null;
create index temporal_chains on waitrow.temporal_waits (chain, generation) where check_at is not null;

-- What writes read and change: a row without its large columns.
create view waitrow.state as
select id, namespace, signal_key, kind, status, version, role, priority, schema_version, run, workflow_id,
       count, max, arrivals, bytes, resolve_at_max, replaces, partial_on_timeout, wake_on_flag, idle_timeout,
       assigned_to, claimed_until, deadline, idle_until, look_at, settled_at, trigger
from waitrow.escalations;

-- One write, as the engine sends it. Durations are seconds.
create type waitrow.command as (
  verb text,
  namespace text, actor text, email text,
  sees text[], writes text[],    -- both null for an admin
  "by" jsonb, "to" jsonb, reciprocal jsonb, filter jsonb,
  item_key text, label text, payload json, reciprocal_payload json, metadata jsonb, changes jsonb,
  assert_claim boolean, hold_for float8, duration float8,
  receipt uuid, fingerprint uuid,
  verdicts jsonb,                -- the violations of each payload that the engine checked against a form
  id text, run bigint, lease uuid,
  declaration json, detail json,
  partner uuid                   -- set here: the other row of a reciprocal pair
);

create type waitrow.declaration as (
  signal_key text, role text, type text, subtype text, priority int, description text, entity text,
  workflow_type text, metadata jsonb, envelope json, schema_version int, lookups jsonb, timeout float8,
  assignee text, duration_minutes int, batch text[], filled json, partial_on_timeout boolean,
  wake_on_flag boolean, accumulate jsonb
);

create type waitrow.answer as (
  outcome text, ok boolean, message text, violations jsonb, replayed boolean,
  escalation_id uuid, count int, remaining int, signaled boolean, workflow_id text, reciprocal json,
  detail json,
  unchecked jsonb                -- payloads that the engine must check before it sends the write again
);

create type waitrow.filter as (
  namespace text, actor text, now timestamptz, ids uuid[],
  roles text[], statuses waitrow.status[], kinds waitrow.kind[], types text[], subtypes text[],
  entity text, workflow_id text, assigned_to text, available boolean,
  facets jsonb, any_of jsonb[], none_of jsonb[], has_keys text[], ranges jsonb,
  created_after timestamptz, settled_after timestamptz, expires_within float8
);
