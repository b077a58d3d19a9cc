-- What writes read and change: a row without its large columns.
drop view if exists waitrow.state cascade;
create view waitrow.state as
select id, namespace, signal_key, kind, status, version, role, priority, schema_version, run, workflow_id,
       count, max, arrivals, bytes, resolve_at_max, replaces, partial_on_timeout, wake_on_flag, idle_timeout,
       assigned_to, claimed_until, deadline, idle_until, look_at, settled_at, trigger
from waitrow.escalations;

-- One write, as the engine sends it. Durations are seconds.
drop type if exists waitrow.command cascade;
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

drop type if exists waitrow.declaration cascade;
create type waitrow.declaration as (
  signal_key text, role text, type text, subtype text, priority int, description text, entity text,
  workflow_type text, metadata jsonb, envelope json, schema_version int, lookups jsonb, timeout float8,
  assignee text, duration_minutes int, batch text[], filled json, partial_on_timeout boolean,
  wake_on_flag boolean, accumulate jsonb
);

drop type if exists waitrow.answer cascade;
create type waitrow.answer as (
  outcome text, ok boolean, message text, violations jsonb, replayed boolean,
  escalation_id uuid, count int, remaining int, signaled boolean, workflow_id text, reciprocal json,
  detail json,
  unchecked jsonb                -- payloads that the engine must check before it sends the write again
);

drop type if exists waitrow.filter cascade;
create type waitrow.filter as (
  namespace text, actor text, now timestamptz, ids uuid[],
  roles text[], statuses waitrow.status[], kinds waitrow.kind[], types text[], subtypes text[],
  entity text, workflow_id text, assigned_to text, available boolean,
  facets jsonb, any_of jsonb[], none_of jsonb[], has_keys text[], ranges jsonb,
  created_after timestamptz, settled_after timestamptz, expires_within float8
);
