-- PostgreSQL database dump

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA waitrow;

CREATE TYPE waitrow.answer AS (
	outcome text,
	ok boolean,
	message text,
	violations jsonb,
	replayed boolean,
	escalation_id uuid,
	count integer,
	remaining integer,
	signaled boolean,
	workflow_id text,
	reciprocal json,
	detail json,
	unchecked jsonb
);

CREATE TYPE waitrow.command AS (
	verb text,
	namespace text,
	actor text,
	email text,
	sees text[],
	writes text[],
	by jsonb,
	"to" jsonb,
	reciprocal jsonb,
	filter jsonb,
	item_key text,
	label text,
	payload json,
	reciprocal_payload json,
	metadata jsonb,
	changes jsonb,
	assert_claim boolean,
	hold_for double precision,
	duration double precision,
	receipt uuid,
	fingerprint uuid,
	verdicts jsonb,
	id text,
	run bigint,
	lease uuid,
	declaration json,
	detail json,
	partner uuid
);

CREATE TYPE waitrow.declaration AS (
	signal_key text,
	role text,
	type text,
	subtype text,
	priority integer,
	description text,
	entity text,
	workflow_type text,
	metadata jsonb,
	envelope json,
	schema_version integer,
	lookups jsonb,
	timeout double precision,
	assignee text,
	duration_minutes integer,
	batch text[],
	filled json,
	partial_on_timeout boolean,
	wake_on_flag boolean,
	accumulate jsonb
);

CREATE TYPE waitrow.kind AS ENUM (
    'single',
    'batch',
    'accumulator'
);

CREATE TYPE waitrow.status AS ENUM (
    'pending',
    'resolved',
    'expired',
    'cancelled'
);

CREATE TYPE waitrow.filter AS (
	namespace text,
	actor text,
	now timestamp with time zone,
	ids uuid[],
	roles text[],
	statuses waitrow.status[],
	kinds waitrow.kind[],
	types text[],
	subtypes text[],
	entity text,
	workflow_id text,
	assigned_to text,
	available boolean,
	facets jsonb,
	any_of jsonb[],
	none_of jsonb[],
	has_keys text[],
	ranges jsonb,
	created_after timestamp with time zone,
	settled_after timestamp with time zone,
	expires_within double precision
);

CREATE TYPE waitrow.run_status AS ENUM (
    'running',
    'waiting',
    'completed',
    'failed',
    'terminated'
);

CREATE FUNCTION waitrow.activity(who jsonb, f jsonb, span double precision, width double precision) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  bucket interval := waitrow.seconds(width);
  latest timestamptz := date_bin(bucket, waitrow.clock(), 'epoch');
  earliest timestamptz := latest - (ceil(span / width) - 1) * bucket;
begin
  return (
    select json_agg(counts order by at) from (
      select start as at,
             coalesce(sum(n) filter (where kind = 'created'), 0) as created,
             coalesce(sum(n) filter (where change = 'added'), 0) as added,
             coalesce(sum(n) filter (where change = 'removed'), 0) as removed,
             coalesce(sum(n) filter (where kind = 'resolved'), 0) as resolved,
             coalesce(sum(n) filter (where kind = 'expired'), 0) as expired,
             coalesce(sum(n) filter (where kind = 'cancelled'), 0) as cancelled
      from generate_series(earliest, latest, bucket) start
      left join (select date_bin(bucket, at, 'epoch') as start, kind, change, count(*) as n
                 from waitrow.matching_events(who, f) where at >= earliest group by 1, 2, 3) binned using (start)
      group by start) counts);
end $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE waitrow.escalations (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    namespace text NOT NULL,
    signal_key text,
    kind waitrow.kind NOT NULL,
    status waitrow.status DEFAULT 'pending'::waitrow.status NOT NULL,
    version integer DEFAULT 0 NOT NULL,
    role text,
    priority integer NOT NULL,
    schema_version integer,
    run bigint,
    workflow_id text,
    count integer,
    max integer,
    arrivals integer NOT NULL,
    bytes integer NOT NULL,
    resolve_at_max boolean NOT NULL,
    replaces boolean NOT NULL,
    partial_on_timeout boolean NOT NULL,
    wake_on_flag boolean NOT NULL,
    idle_timeout interval,
    assigned_to text,
    claimed_until timestamp with time zone,
    deadline timestamp with time zone,
    idle_until timestamp with time zone,
    look_at timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    settled_at timestamp with time zone,
    trigger text,
    type text,
    subtype text,
    description text,
    entity text,
    workflow_type text,
    metadata jsonb NOT NULL,
    envelope json NOT NULL,
    lookups jsonb,
    resolver_payload json,
    resolution json
)
WITH (fillfactor='80', autovacuum_analyze_scale_factor='0.02', autovacuum_vacuum_scale_factor='0.05');

CREATE VIEW waitrow.state AS
 SELECT escalations.id,
    escalations.namespace,
    escalations.signal_key,
    escalations.kind,
    escalations.status,
    escalations.version,
    escalations.role,
    escalations.priority,
    escalations.schema_version,
    escalations.run,
    escalations.workflow_id,
    escalations.count,
    escalations.max,
    escalations.arrivals,
    escalations.bytes,
    escalations.resolve_at_max,
    escalations.replaces,
    escalations.partial_on_timeout,
    escalations.wake_on_flag,
    escalations.idle_timeout,
    escalations.assigned_to,
    escalations.claimed_until,
    escalations.deadline,
    escalations.idle_until,
    escalations.look_at,
    escalations.settled_at,
    escalations.trigger
   FROM waitrow.escalations;

CREATE FUNCTION waitrow.add(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  return coalesce(
    waitrow.unless_addable(e, c),
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'item_schema', c.payload),
    waitrow.put(e, c));
end $$;

CREATE FUNCTION waitrow.afford(bytes numeric) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
    AS $$
begin
  if bytes > 128 << 20 then
    raise 'One response may read 128 MiB of JSON. Ask for fewer rows or fields.' using errcode = 'WR001';
  end if;
  return true;
end $$;

CREATE FUNCTION waitrow.after_lapse(e waitrow.state) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
begin
  if e.claimed_until <= waitrow.clock() then
    perform waitrow.release(e, null::waitrow.command);
    select * into e from waitrow.state where id = e.id;
  end if;
  return e;
end $$;

CREATE FUNCTION waitrow.all_stored(options jsonb[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select not exists (select from unnest(options) facets where facets = '{}' or facets ?| waitrow.derived_names())
$$;

CREATE FUNCTION waitrow.allows(rights text[], role text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select rights is null or (role = any(rights)) is true
$$;

CREATE FUNCTION waitrow.announce(e waitrow.state, c waitrow.command, event text, previous_role text) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
begin
  e.version := e.version + 1;
  insert into waitrow.outbox (at, escalation_id, version, count, remaining, reciprocal_id, namespace, kind,
                              change, role, previous_role, actor, item_key)
  values (waitrow.clock(), e.id, e.version, e.count, e.max - e.count, c.partner, e.namespace, event,
          case c.verb when 'add' then 'added' when 'fill' then 'added' when 'remove' then 'removed'
                      when 'flag' then 'flagged' end,
          e.role, previous_role, c.actor, c.item_key);
  return e;
end $$;

CREATE FUNCTION waitrow.answer(outcome text, ok boolean, message text DEFAULT NULL::text, e waitrow.state DEFAULT NULL::waitrow.state, detail json DEFAULT NULL::json) RETURNS waitrow.answer
    LANGUAGE sql IMMUTABLE
    AS $$
  select row(outcome, ok, message, '[]', false, e.id, e.count, e.max - e.count, false, e.workflow_id,
             null, detail, null)::waitrow.answer
$$;

CREATE FUNCTION waitrow.answer_entry(run_number bigint, entry text, value json) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  now timestamptz := waitrow.clock();
  state waitrow.run_status;
  due timestamptz;
  next int;
  sleep text;
begin
  select status, run_at, turns + 1 into state, due, next from waitrow.runs where number = run_number for no key update;
  if state in ('completed', 'terminated') then
    return false;
  end if;
  -- A sleep that ended earlier comes first, even if no worker was there to see it end.
  if (state <> 'waiting' or due <= now) and entry not like 'sleep:%' then
    for sleep in select key from waitrow.entries where run = run_number and due_at <= now order by due_at loop
      perform waitrow.answer_entry(run_number, sleep, '{}');
      next := next + 1;
    end loop;
  end if;
  with answered as (
    update waitrow.entries set turn = next, answered_at = now, due_at = null, outcome = value
    where run = run_number and key = entry and turn is null returning run
  )
  update waitrow.runs set turns = next,
    status = case when state = 'waiting' then 'running' else state end,
    run_at = case when state = 'waiting' then now else run_at end
  where number = run_number and exists (select from answered);
  return found and state <> 'failed';
end $$;

CREATE FUNCTION waitrow.applied() RETURNS json
    LANGUAGE sql
    AS $$select coalesce(json_object_agg(name, checksum), '{}') from waitrow.ledger$$;

CREATE FUNCTION waitrow.apply(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  if c.verb = 'checkpoint' then
    return waitrow.checkpoint(c);
  elsif c.lease is not null then
    -- This lock blocks no wake or checkpoint, but terminating waits for it.
    perform from waitrow.runs where number = c.run and lease = c.lease for key share;
    if not found then
      return waitrow.refusal('forbidden', 'The step''s run was terminated, or taken over by another worker.');
    end if;
  end if;
  case c.verb
    when 'create' then return waitrow.create_row(c);
    when 'link' then return waitrow.link(c);
    when 'remove' then return waitrow.remove(c);
    when 'move' then return waitrow.move(c);
    when 'start' then return waitrow.start(c);
    when 'terminate', 'retry' then return waitrow.steer(c);
    when 'save_form', 'save_knowledge' then return waitrow.save_version(c);
    when 'temporal_register' then return waitrow.temporal_register(c);
    else return waitrow.write_row(c);
  end case;
end $$;

CREATE FUNCTION waitrow.apply_all(commands json) RETURNS waitrow.answer[]
    LANGUAGE plpgsql
    AS $$
declare
  c waitrow.command;
  a waitrow.answer;
  answers waitrow.answer[] := '{}';
  previous jsonb;
  e waitrow.state;
  stored int;
begin
  for c in select * from json_populate_recordset(null::waitrow.command, commands) loop
    if c.verb = 'add' and c."by" = previous and not c."by" ? 'facet'
       and num_nonnulls(c.receipt, c.lease, c.metadata) = 0 then
      if e.id is null then
        e := waitrow.lock_target(c);
        stored := e.version;
      end if;
      if waitrow.sees(c, e.namespace, e.role) and waitrow.allows(c.writes, e.role)
         and e.count + 1 is distinct from e.max then
        a := coalesce(waitrow.unless_addable(e, c), waitrow.unless_valid(e, c, 'item_schema', c.payload));
        if a.outcome is null then
          e := waitrow.announce(waitrow.with_item(e, c), c, 'updated', null);
          a := waitrow.answer('accepted', true, null, e);
        elsif a.outcome = 'already-expired' then
          e := null;  -- Expiring has stored it.
        end if;
        answers := array_append(answers, a);
        continue;
      end if;
    end if;
    if e.version > stored then
      e := waitrow.store(e, null);
    end if;
    e := null;
    previous := c."by";
    answers := array_append(answers, case when c.receipt is null then waitrow.apply(c) else waitrow.apply_once(c) end);
  end loop;
  if e.version > stored then
    e := waitrow.store(e, null);
  end if;
  return answers;
end $$;

CREATE FUNCTION waitrow.apply_held(creator waitrow.command, key text) RETURNS jsonb
    LANGUAGE plpgsql STRICT
    AS $$
declare
  early record;
  c waitrow.command;
  a waitrow.answer;
  unchecked jsonb := '[]';
begin
  for early in
    select id, command from waitrow.held
    where signal_key = key
      and (namespace = creator.namespace and outcome = 'held' and held_until > waitrow.clock()) is true
    order by id + 0
  loop
    c := json_populate_record(null::waitrow.command, early.command);
    c.verdicts := creator.verdicts;
    c.hold_for := null;  -- Holding again would wait for other registrations, and could deadlock with them.
    -- Anyone with a role can create a row under any free key, so that must not catch others' writes.
    a := case when creator.writes is null or creator.actor = c.actor then waitrow.write_row(c)
              else waitrow.refusal('not-found', null) end;
    unchecked := unchecked || coalesce(a.unchecked, '[]');
    update waitrow.held set outcome = a.outcome, command = null where id = early.id;
  end loop;
  return nullif(unchecked, '[]');
end $$;

CREATE FUNCTION waitrow.apply_once(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  now timestamptz := waitrow.clock();
  first waitrow.receipts;
  a waitrow.answer;
begin
  insert into waitrow.receipts as r (key, fingerprint, at) values (c.receipt, c.fingerprint, now)
  on conflict (key) do update set fingerprint = c.fingerprint, at = now where r.at <= now - interval '24 hours';
  if not found then
    select * into first from waitrow.receipts where key = c.receipt;
    if first.fingerprint <> c.fingerprint then
      return waitrow.invalid('idempotencyKey', 'was already used with other arguments');
    end if;
    a := json_populate_record(null::waitrow.answer, first.answer);
    a.replayed := true;
    return a;
  end if;
  a := waitrow.apply(c);
  if a.ok then
    update waitrow.receipts set answer = to_json(a) where key = c.receipt;
  else
    delete from waitrow.receipts where key = c.receipt;
  end if;
  return a;
end $$;

CREATE FUNCTION waitrow.batch_envelope(row_id uuid) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select json_build_object(
    'batch_items', waitrow.filled_items(row_id),
    'batch_filled_at', coalesce(json_object_agg(key, waitrow.iso(at) order by position), '{}'),
    'batch_filled_by', coalesce(json_object_agg(key, actor order by position) filter (where actor is not null), '{}'),
    'batch_flags', waitrow.flags_by_key(row_id))
  from waitrow.items where escalation_id = row_id and position is not null
$$;

CREATE FUNCTION waitrow.call_of(entry text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
  select regexp_replace(entry, '^(?:sleep:)?(step:.*):\d+$', '\1')
$_$;

CREATE FUNCTION waitrow.cancel(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  return coalesce(waitrow.unless_pending(e), waitrow.settle(e, c, 'cancelled', null));
end $$;

CREATE TABLE waitrow.runs (
    number bigint NOT NULL,
    namespace text NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    status waitrow.run_status NOT NULL,
    parent bigint,
    dormant boolean NOT NULL,
    run_at timestamp with time zone,
    lease uuid,
    turns integer DEFAULT 0 NOT NULL,
    takeovers integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    error text,
    failed_on text,
    input json,
    result json
)
WITH (fillfactor='80', autovacuum_vacuum_scale_factor='0.02');

CREATE FUNCTION waitrow.carry_out(r waitrow.runs, c waitrow.command, entry text, request json, OUT outcome json, OUT unchecked jsonb) RETURNS record
    LANGUAGE plpgsql
    AS $$
declare
  kind text := split_part(entry, ':', 1);
  name text := substr(entry, length(kind) + 2);
  a waitrow.answer;
  e waitrow.state;
  child waitrow.runs;
begin
  if kind = 'wait' then
    c.declaration := request;
    a := waitrow.create_row(c, r);
    unchecked := a.unchecked;
    if a.outcome = 'already-exists' then
      select * into e from waitrow.state where id = a.escalation_id and run = r.number;
    end if;
    if e.status <> 'pending' then
      perform waitrow.answer_entry(r.number, entry, null);
    elsif not a.ok and e.id is null then
      outcome := json_build_object('error', a.message, 'type', a.outcome);
    end if;
  elsif kind in ('child', 'join') then
    if kind = 'child' then
      perform waitrow.insert_run(r.namespace, name, request ->> 'type', request -> 'input', r.number);
    end if;
    select * into child from waitrow.runs where id = name and namespace = r.namespace and parent = r.number;
    if kind = 'join' and child.dormant then
      update waitrow.runs set dormant = false, run_at = waitrow.clock() where number = child.number and dormant;
    end if;
    outcome := case
      when child.number is null then json_build_object(
        'error', format('The workflow id %s is taken.', to_json(name)), 'type', 'already-exists')
      when kind = 'child' then '{}'
      when child.status not in ('running', 'waiting') then waitrow.ending(child) end;
  elsif kind = 'step' then
    outcome := request;  -- The worker has already carried it out.
  end if;
end $$;

CREATE FUNCTION waitrow.catch_up(who jsonb, f jsonb, place bigint, cursor text, until bigint, most integer) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  found waitrow.log[];
begin
  if not waitrow.in_log(place, cursor) then
    return null;
  end if;
  until := greatest(place, least(until, place + 50 * most, (select max(position) from waitrow.events)));
  found := array(select v from waitrow.matching_events(who, f) v
                 where position > place and position <= until order by position limit most);
  return json_build_array(found, coalesce(
    (found[most]).cursor, (select waitrow.cursor(position, at) from waitrow.events where position = until)));
end $$;

CREATE FUNCTION waitrow.checkpoint(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  d record;
  r waitrow.runs;
  n record;
  done record;
  e waitrow.state;
  next_due timestamptz;
  a waitrow.answer := waitrow.answer('updated', true);
begin
  select * into d from json_to_record(c.detail) d (
    seen int, entries json, cancels text[], has_sleeps boolean, release boolean, then_ text,
    result json, error text, cause text);
  if d.cancels is not null or d.then_ = 'completed' then
    r.id := c.id;
    r.number := c.run;
    perform waitrow.lock_waits(r);
  end if;
  select * into r from waitrow.runs where number = c.run and lease = c.lease for no key update;
  if not found then
    return waitrow.refusal('not-found', 'The lease was lost.');
  end if;

  for n in
    select * from json_to_recordset(d.entries) n (key text, shape text, asked int, request json, seconds float8)
  loop
    insert into waitrow.entries (run, key, shape, asked, due_at, outcome)
    values (r.number, n.key, n.shape, n.asked, waitrow.clock() + waitrow.seconds(n.seconds),
            case when n.key like 'kept:%' then n.request end)
    on conflict do nothing;
    continue when not found;
    done := waitrow.carry_out(r, c, n.key, n.request);
    a.signaled := a.signaled or n.key like 'join:%';
    a.unchecked := coalesce(a.unchecked || done.unchecked, a.unchecked, done.unchecked);
    if done.outcome is not null then
      perform waitrow.answer_entry(r.number, n.key, done.outcome);
    end if;
  end loop;
  if d.cancels is not null then
    for e in select * from waitrow.lock_waits(r) where signal_key = any(d.cancels) loop
      perform waitrow.cancel(e, c);
    end loop;
  end if;
  if d.release then
    update waitrow.runs set dormant = false, run_at = waitrow.clock() where parent = r.number and dormant;
    a.signaled := a.signaled or found;
  end if;
  if d.then_ in ('completed', 'failed') then
    a.signaled := waitrow.end_run(r, c, d.then_::waitrow.run_status, d.result, d.error, d.cause) or a.signaled;
    return a;
  end if;

  if d.has_sleeps then
    for n in select key, due_at from waitrow.entries where run = r.number and due_at is not null order by due_at loop
      next_due := case when n.due_at > waitrow.clock() then n.due_at end;
      exit when next_due is not null;
      perform waitrow.answer_entry(r.number, n.key, '{}');
    end loop;
  end if;
  -- `stuck` and `hand_back` give the run up whatever it has yet to see; parking does so only if nothing.
  update waitrow.runs set lease = null, takeovers = 0, error = d.error,
    status = case when d.then_ = 'hand_back' then 'running' else 'waiting' end::waitrow.run_status,
    run_at = case d.then_ when 'park' then next_due when 'stuck' then waitrow.clock() + interval '30 seconds'
                          else waitrow.clock() end
  where number = r.number and (d.then_ in ('stuck', 'hand_back') or d.then_ = 'park' and turns = d.seen);
  if found then
    a.signaled := a.signaled or d.then_ = 'hand_back';
    return a;
  end if;
  -- Renewal passes over a locked run, so one that checkpoints all the time has to extend its own lease.
  if r.error is not null or r.takeovers > 0 and d.entries is not null
     or r.run_at < waitrow.lease_end() - interval '3 seconds' then
    update waitrow.runs set error = null, run_at = waitrow.lease_end(),
      takeovers = case when d.entries is null then takeovers else 0 end
    where number = r.number;
  end if;
  a.detail := json_build_array((select turns from waitrow.runs where number = r.number), array(
    select waitrow.render_entry(answered, r.namespace) from waitrow.entries answered
    where run = r.number and turn > d.seen order by turn));
  return a;
end $$;

CREATE FUNCTION waitrow.claim(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  a waitrow.answer := coalesce(waitrow.unless_pending(e), waitrow.unless_unclaimed(e, c, false));
begin
  if a.outcome is not null then
    return a;
  end if;
  e := waitrow.after_lapse(e);
  e.assigned_to := c.actor;
  e.claimed_until := waitrow.clock() + waitrow.seconds(coalesce(c.duration, 30 * 60));
  return waitrow.save(e, c, 'claimed', 'claimed');
end $$;

CREATE FUNCTION waitrow.claimant(e waitrow.state) RETURNS text
    LANGUAGE sql
    AS $$
  select case when e.claimed_until > waitrow.clock() then e.assigned_to end
$$;

CREATE FUNCTION waitrow.clock() RETURNS timestamp with time zone
    LANGUAGE sql
    AS $$ select clock_timestamp() $$;

CREATE FUNCTION waitrow.contains(e waitrow.escalations, facets jsonb) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
  select (facets - waitrow.derived_names() = '{}'
          or e.metadata <> '{}' and e.metadata @> (facets - waitrow.derived_names()))
     and (not facets ?| waitrow.derived_names()
          or (waitrow.outline(e) || waitrow.named_keys(e.id, e.kind, facets)) @> facets)
$$;

CREATE FUNCTION waitrow.count_events(who jsonb, f jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
begin
  return (select to_json(count(*)) from waitrow.matching_events(who, f));
end $$;

CREATE FUNCTION waitrow.count_rows(who jsonb, given jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return (select to_json(count(*)) from waitrow.matching(f));
end $$;

CREATE FUNCTION waitrow.count_runs(who jsonb, f jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
begin
  return (select to_json(count(*)) from waitrow.matching_runs(who, f));
end $$;

CREATE FUNCTION waitrow.counters(kind waitrow.kind, count integer, max integer) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
  select case kind
    when 'batch' then jsonb_build_object('batch_count', max - count) || '{"batch_pending": [], "batch_keys": []}'
    when 'accumulator' then
      jsonb_strip_nulls(jsonb_build_object('accumulate_count', count, 'accumulate_max', max))
      || '{"accumulate_keys": []}'
    else '{}' end
$$;

CREATE FUNCTION waitrow.create_row(c waitrow.command, owner waitrow.runs DEFAULT NULL::waitrow.runs) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  d waitrow.declaration := json_populate_record(null::waitrow.declaration, c.declaration);
  now timestamptz := waitrow.clock();
  taken text := format('The signal key %s is taken.', to_json(d.signal_key));
  e waitrow.state;
  a waitrow.answer;
  item record;
  unchecked jsonb;
begin
  if not waitrow.allows(c.writes, d.role) then
    return waitrow.refusal('forbidden', format('You may not create rows for the role %s.', to_json(d.role)));
  elsif c.writes is not null and d.lookups <> '[]' then
    return waitrow.refusal('forbidden', 'Only admins may declare lookups.');
  end if;
  if d.signal_key is not null then
    perform waitrow.lock_signal(c.namespace, d.signal_key, false);
    select * into e from waitrow.state where signal_key = d.signal_key and (namespace = c.namespace) is true;
    if found then
      return waitrow.refusal('already-exists', taken, case when waitrow.sees(c, e.namespace, e.role) then e end);
    end if;
  end if;

  e.namespace := c.namespace;
  e.role := d.role;
  e.schema_version := d.schema_version;
  a := waitrow.unless_declarable(c, d, e);
  if a.outcome is not null then
    return a;
  end if;

  e.id := gen_random_uuid();
  e.kind := case when d.batch is not null then 'batch'
                 when d.accumulate is not null then 'accumulator' else 'single' end;
  e.count := case when e.kind <> 'single' then 0 end;
  e.max := coalesce(cardinality(d.batch), (d.accumulate ->> 'max')::int);
  e.arrivals := 0;
  e.bytes := 0;
  e.workflow_id := owner.id;
  e.deadline := now + waitrow.seconds(d.timeout);
  e.claimed_until := now + waitrow.seconds(d.duration_minutes * 60.0);
  if d.batch is not null then
    insert into waitrow.items (escalation_id, key, slot)
    select e.id, key, slot from unnest(d.batch) with ordinality declared (key, slot);
    for item in
      select * from json_to_recordset(d.filled) f (item_key text, payload json, at timestamptz, actor text)
    loop
      e := waitrow.fill_slot(e, item.item_key, item.payload, item.at, item.actor);
    end loop;
  end if;

  with created as (
    insert into waitrow.escalations (
      id, namespace, signal_key, kind, version, role, priority, schema_version, run, workflow_id,
      count, max, arrivals, bytes, resolve_at_max, replaces, partial_on_timeout, wake_on_flag, idle_timeout,
      assigned_to, claimed_until, deadline, look_at, created_at, updated_at,
      type, subtype, description, entity, workflow_type, metadata, envelope, lookups
    ) values (
      e.id, c.namespace, d.signal_key, e.kind, 1, d.role, coalesce(d.priority, 5), d.schema_version,
      owner.number, owner.id, e.count, e.max, e.arrivals, e.bytes,
      (d.accumulate ->> 'resolve_at_max')::boolean is not false, (d.accumulate ->> 'unique')::boolean is false,
      d.partial_on_timeout is true, d.wake_on_flag is true, waitrow.seconds((d.accumulate ->> 'idle_timeout')::float8),
      d.assignee, e.claimed_until, e.deadline, least(e.deadline, e.claimed_until), now, now,
      d.type, d.subtype, d.description, d.entity, coalesce(d.workflow_type, owner.type),
      coalesce(d.metadata, '{}') || jsonb_strip_nulls(jsonb_build_object('schema_version', d.schema_version)),
      coalesce(d.envelope, '{}'), nullif(d.lookups, '[]')
    ) on conflict (signal_key, namespace) where signal_key is not null do nothing returning id
  )
  insert into waitrow.outbox (at, escalation_id, version, count, remaining, namespace, kind, role, actor)
  select now, id, 1, e.count, e.max - e.count, c.namespace, 'created', d.role, c.actor from created;
  if not found then
    -- A rival took the key after the check above. Going round again finds its row.
    delete from waitrow.items where escalation_id = e.id and slot is not null;
    return waitrow.create_row(c, owner);
  end if;

  unchecked := waitrow.apply_held(c, d.signal_key);
  if owner.number is null then
    select * into e from waitrow.state where id = e.id;  -- The answer counts what was held for the row.
  end if;
  a := waitrow.answer('created', true, null, e);
  a.unchecked := unchecked;
  return a;
end $$;

CREATE FUNCTION waitrow.cursor(place bigint, at timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  select place || '-' || to_hex((extract(epoch from at) * 1000000)::bigint)
$$;

CREATE FUNCTION waitrow.delivered(e waitrow.state, resolver_payload json) RETURNS json
    LANGUAGE plpgsql
    AS $_$
begin
  if e.status = 'cancelled' then
    return null;
  elsif e.kind = 'accumulator' then
    -- Built as text to leave out absent fields: json_strip_nulls would reach into the payloads.
    return waitrow.merged((
      select concat('{"$accumulated":[', string_agg(concat(
        '{"itemKey":', to_json(key), ',"payload":' || payload::text, ',"at":"', waitrow.iso(at), '"',
        ',"actor":' || to_json(actor)::text, ',"reciprocalId":"' || reciprocal_id || '"', '}'
      ), ',' order by position), '],"$trigger":"', e.trigger, '"}')::json
      from waitrow.items where escalation_id = e.id and position is not null
    ), resolver_payload);
  elsif e.trigger = 'resolve' then
    return resolver_payload;
  elsif e.trigger = 'count' then
    return waitrow.filled_items(e.id);
  elsif e.trigger = 'flag' then
    return waitrow.merged(waitrow.filled_items(e.id),
                          json_build_object('$flags', waitrow.flags_by_key(e.id), '$trigger', e.trigger));
  elsif e.partial_on_timeout then
    return waitrow.merged(waitrow.filled_items(e.id), json_build_object('$trigger', e.trigger));
  end if;
  return null;
end $_$;

CREATE FUNCTION waitrow.derived_names() RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  select array['batch_pending', 'batch_count', 'batch_keys', 'accumulate_keys', 'accumulate_count', 'accumulate_max']
$$;

CREATE FUNCTION waitrow.drain_outbox(since xid8, open xid8[]) RETURNS pg_snapshot
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
declare
  seen pg_snapshot;
begin
  with moved as (delete from waitrow.outbox where txid >= since or txid = any(open) returning *),
  logged as (
    insert into waitrow.events (position, at, escalation_id, version, count, remaining, reciprocal_id,
                                namespace, kind, change, role, previous_role, actor, item_key)
    select (select max(position) from waitrow.events) + row_number() over (order by id),
           at, escalation_id, version, count, remaining, reciprocal_id,
           namespace, kind, change, role, previous_role, actor, item_key
    from moved
  )
  select pg_current_snapshot() into seen;
  return seen;
end $$;

CREATE FUNCTION waitrow.end_run(r waitrow.runs, c waitrow.command, state waitrow.run_status, value json, reason text, cause text DEFAULT NULL::text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  e waitrow.state;
begin
  update waitrow.runs set status = state, result = value, error = reason, failed_on = cause,
    lease = null, run_at = null, dormant = false, ended_at = case when state <> 'failed' then waitrow.clock() end
  where number = r.number returning * into r;
  if state <> 'failed' then
    for e in select * from waitrow.lock_waits(r) loop
      perform waitrow.cancel(e, c);
    end loop;
  end if;
  return r.parent is not null and waitrow.answer_entry(r.parent, 'join:' || r.id, waitrow.ending(r));
end $$;

CREATE FUNCTION waitrow.ending(r waitrow.runs) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select case when r.status = 'completed' then json_build_object('value', r.result)
              else json_build_object('error', coalesce(r.error, 'terminated'), 'type', r.status) end
$$;

CREATE FUNCTION waitrow.entry(space text, in_domain text, of_key text, pin integer) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select to_json(k) from (
    select id, domain, key, version, data from waitrow.knowledge
    where namespace = space and domain = in_domain and key = of_key
      and version between coalesce(pin, 1) and coalesce(pin, 2147483647)
    order by version desc limit 1) k
$$;

CREATE TABLE waitrow.items (
    escalation_id uuid NOT NULL,
    key text NOT NULL,
    slot integer,
    "position" integer,
    size integer,
    at timestamp with time zone,
    reciprocal_id uuid,
    actor text,
    payload json
);

CREATE FUNCTION waitrow.entry_linking(partner uuid, e waitrow.state, item_key text) RETURNS waitrow.items
    LANGUAGE plpgsql
    AS $$
declare
  entry waitrow.items;
begin
  select * into entry from waitrow.items
  where key = e.id::text and escalation_id = partner and reciprocal_id = e.id and item_key <> partner::text;
  if not found then
    select * into entry from waitrow.items
    where escalation_id = partner and position is not null and reciprocal_id = e.id
    order by key = e.id::text limit 1;
  end if;
  return entry;
end $$;

CREATE FUNCTION waitrow.entry_size(key text, payload json, actor text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$
  select 160 + octet_length(key) + coalesce(octet_length(payload::text), 0) + coalesce(octet_length(actor), 0)
$$;

CREATE FUNCTION waitrow.envelope(e waitrow.escalations) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
begin
  return case when e.kind = 'batch' then waitrow.merged(e.envelope, waitrow.batch_envelope(e.id)) else e.envelope end;
end $$;

CREATE FUNCTION waitrow.events_after(place bigint, cursor text, most integer) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  return case when waitrow.in_log(place, cursor) then to_json(array(
    select v from waitrow.log v where position > place order by position limit most)) end;
end $$;

CREATE FUNCTION waitrow.expire(e waitrow.state) RETURNS waitrow.answer
    LANGUAGE sql
    AS $$
  select waitrow.settle(e, null::waitrow.command, 'expired', 'timeout')
$$;

CREATE FUNCTION waitrow.facet(e waitrow.escalations, key text) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
  select case when key in ('batch_pending', 'batch_keys', 'accumulate_keys') then waitrow.metadata(e) -> key
              when key = any(waitrow.derived_names()) then waitrow.outline(e) -> key
              else e.metadata -> key end
$$;

CREATE FUNCTION waitrow.facet_counts(who jsonb, given jsonb, key text, most integer) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  -- Whole values are counted first, so that only the distinct lists are taken apart.
  return (
    select coalesce(json_agg(counted), '[]') from (
      select value, sum(rows) as count
      from (select waitrow.facet(e, key) as whole, count(*) as rows from waitrow.matching(f) e group by 1) wholes,
           lateral (select distinct value from jsonb_array_elements(
             case when jsonb_typeof(whole) = 'array' then whole else jsonb_build_array(whole) end)) elements
      where whole is not null group by value order by 2 desc, 1 limit most) counted);
end $$;

CREATE FUNCTION waitrow.facet_filter(facet jsonb, kind waitrow.kind DEFAULT NULL::waitrow.kind) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
  select jsonb_build_object('facets', jsonb_build_object(facet ->> 'key', facet -> 'value'),
                            'roles', facet -> 'restrict_roles', 'statuses', array['pending'],
                            'kinds', case when kind is not null then array[kind] end)
$$;

CREATE FUNCTION waitrow.facet_keys(who jsonb, given jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return to_json(array(select distinct jsonb_object_keys(waitrow.outline(e)) from waitrow.matching(f) e order by 1));
end $$;

CREATE FUNCTION waitrow.facet_stats(who jsonb, given jsonb, key text) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  f waitrow.filter := waitrow.filter(given, who);
  stats record;
begin
  select count(n), min(n), max(n), sum(n), avg(n) as average into stats
  from (select waitrow.number(waitrow.facet(e, key)) as n from waitrow.matching(f) e offset 0) numbers;
  if greatest(abs(stats.min), abs(stats.max), abs(stats.sum)) > 1e308 then
    raise 'The values of % are too large for a float.', to_json(key) using errcode = 'WR001';
  end if;
  return to_json(stats);
end $$;

CREATE FUNCTION waitrow.fill(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  a waitrow.answer := coalesce(
    waitrow.unless_open(e, c.item_key),
    waitrow.unless_fits(e, waitrow.entry_size(c.item_key, c.payload, c.actor)),
    case when c.assert_claim then waitrow.unless_unclaimed(e, c, true) end,
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'schema', c.payload));
begin
  if a.outcome is not null then
    return a;
  end if;
  e := waitrow.fill_slot(e, c.item_key, c.payload, waitrow.clock(), c.actor);
  if e.count = e.max then
    return waitrow.settle(e, c, 'completed', 'count');
  end if;
  return waitrow.save(e, c, 'accepted');
end $$;

CREATE FUNCTION waitrow.fill_slot(e waitrow.state, item_key text, value json, stamp timestamp with time zone, who text) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
begin
  e.count := e.count + 1;
  e.arrivals := e.arrivals + 1;
  e.bytes := e.bytes + waitrow.entry_size(item_key, value, who);
  update waitrow.items
  set position = e.arrivals, size = waitrow.entry_size(item_key, value, who), payload = value, at = stamp, actor = who
  where key = item_key and escalation_id = e.id;
  return e;
end $$;

CREATE FUNCTION waitrow.filled_items(row_id uuid) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select coalesce(json_object_agg(key, payload order by position), '{}')
  from waitrow.items where escalation_id = row_id and position is not null
$$;

CREATE FUNCTION waitrow.filter(given jsonb, who jsonb) RETURNS waitrow.filter
    LANGUAGE sql STABLE
    AS $$
  select waitrow.filter(given, who ->> 'namespace', who ->> 'actor', waitrow.texts(who -> 'sees'))
$$;

CREATE FUNCTION waitrow.filter(given jsonb, namespace text, actor text, rights text[]) RETURNS waitrow.filter
    LANGUAGE plpgsql STABLE
    AS $$
declare
  f waitrow.filter := jsonb_populate_record(null::waitrow.filter, given);
begin
  f.namespace := namespace;
  f.actor := actor;
  f.now := waitrow.clock();
  f.ids := waitrow.holders(f.facets);
  if rights is not null then
    f.roles := array(select role from unnest(rights) role where waitrow.allows(f.roles, role));
  end if;
  return f;
end $$;

CREATE FUNCTION waitrow.fire_timers() RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  now timestamptz := waitrow.clock();
  e waitrow.state;
  fired int := 0;
begin
  for e in select * from waitrow.state where look_at <= now order by look_at for no key update skip locked loop
    e.look_at := null;
    if waitrow.is_overdue(e.deadline, e.idle_until, now) then
      perform from waitrow.runs where number = e.run for no key update skip locked;
      continue when e.run is not null and not found;
      perform waitrow.expire(e);
    elsif e.claimed_until <= now then
      perform waitrow.release(e, null::waitrow.command);
    else
      update waitrow.escalations set look_at = least(deadline, idle_until, claimed_until) where id = e.id;
    end if;
    fired := fired + 1;
    exit when fired = 100 or waitrow.clock() > now + interval '50 ms';
  end loop;
  return json_build_array(fired, (
    select extract(epoch from min(look_at) - waitrow.clock()) from waitrow.escalations where look_at > now));
end $$;

CREATE FUNCTION waitrow.first_candidate(f waitrow.filter) RETURNS uuid
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
begin
  return (select id from waitrow.matching(f) where not waitrow.is_overdue(deadline, idle_until, f.now)
          order by priority, created_at limit 1);
end $$;

CREATE FUNCTION waitrow.flag(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  needed int := waitrow.entry_size(c.item_key || c.label, c.payload, c.actor);
  growth int := needed - coalesce((select size from waitrow.flags where escalation_id = e.id and key = c.item_key), 0);
  a waitrow.answer := coalesce(waitrow.unless_open(e, c.item_key), waitrow.unless_fits(e, growth));
begin
  if a.outcome is not null then
    return a;
  end if;
  delete from waitrow.flags where escalation_id = e.id and key = c.item_key;
  insert into waitrow.flags (escalation_id, key, size, at, label, actor, payload)
  values (e.id, c.item_key, needed, waitrow.clock(), c.label, c.actor, c.payload);
  e.bytes := e.bytes + growth;
  if e.wake_on_flag then
    return waitrow.settle(e, c, 'completed', 'flag');
  end if;
  return waitrow.save(e, c, 'flagged');
end $$;

CREATE FUNCTION waitrow.flags_by_key(row_id uuid) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select coalesce(json_object_agg(key, json_build_object(
    'label', label, 'payload', payload, 'actor', actor, 'at', waitrow.iso(at)) order by at), '{}')
  from waitrow.flags where escalation_id = row_id
$$;

CREATE FUNCTION waitrow.form(space text, of_role text, pin integer) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select to_json(f) from (
    select id, role, version, schema, item_schema from waitrow.forms
    where namespace = space and role = of_role and version between coalesce(pin, 1) and coalesce(pin, 2147483647)
    order by version desc limit 1) f
$$;

CREATE FUNCTION waitrow.give_up(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  return coalesce(
    waitrow.unless_pending(e),
    case when c.writes is not null or waitrow.claimant(e) is null then waitrow.unless_unclaimed(e, c, true) end,
    waitrow.release(e, c));
end $$;

CREATE FUNCTION waitrow.has_room(count integer, max integer, bytes integer, more integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select count < coalesce(max, waitrow.max_items()) and bytes + more <= waitrow.max_bytes()
$$;

CREATE FUNCTION waitrow.health() RETURNS json
    LANGUAGE plpgsql
    AS $$
declare
  now timestamptz := waitrow.clock();
  todo record := waitrow.unseen();
begin
  return json_build_object(
    'timer_lag', greatest(0, (select extract(epoch from now - min(look_at)) from waitrow.escalations)),
    'feed_lag', greatest(0, (select extract(epoch from now - min(at)) from waitrow.outbox
                             where txid >= todo.since or txid = any(todo.open))),
    'runnable_workflows', (select count(*) from waitrow.runs where run_at <= now));
end $$;

CREATE FUNCTION waitrow.hold(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  key text := c."by" ->> 'signal_key';
  until timestamptz := waitrow.clock() + waitrow.seconds(c.hold_for);
begin
  perform waitrow.lock_signal(c.namespace, key, true);
  if waitrow.pick(c, c."by", c.verb, c.item_key) is not null then
    return null;
  elsif c.writes = '{}' then
    return waitrow.refusal('forbidden', 'No row has this signal key yet, and holding a write needs a role.');
  end if;
  if c.actor is not null then
    perform pg_advisory_xact_lock(hashtext('waitrow sender'), hashtext(c.namespace || c.actor));
    if (select count(*) from waitrow.held where sender = c.actor and outcome = 'held'
        and namespace = c.namespace and held_until > waitrow.clock()) >= waitrow.max_held() then
      return waitrow.refusal('full', format('You already have %s writes held.', waitrow.max_held()));
    end if;
  end if;
  c.verdicts := null;
  insert into waitrow.held (namespace, signal_key, sender, item_key, held_until, command)
  values (c.namespace, key, c.actor, c.item_key, until, to_json(c));
  return waitrow.answer(
    'held', true, 'No row has this signal key yet. The write is held until ' || waitrow.iso(until) || '.');
end $$;

CREATE FUNCTION waitrow.holders(facets jsonb) RETURNS uuid[]
    LANGUAGE plpgsql STABLE STRICT
    AS $$
declare
  held text := coalesce(facets #>> '{accumulate_keys,0}', facets #>> '{batch_keys,0}');
  open text := facets #>> '{batch_pending,0}';
  ids uuid[];
begin
  if held is not null then
    ids := array(select escalation_id from waitrow.items where key = held limit 500);
  elsif open is not null then
    ids := array(select escalation_id from waitrow.items where key = open and position is null limit 500);
  end if;
  return case when cardinality(ids) < 500 then ids end;
end $$;

CREATE FUNCTION waitrow.in_log(place bigint, cursor text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
  select exists (select from waitrow.events where position = place and waitrow.cursor(position, at) = cursor)
$$;

CREATE FUNCTION waitrow.insert_run(space text, run_id text, of_type text, given json, owner bigint) RETURNS waitrow.runs
    LANGUAGE plpgsql
    AS $$
declare
  now timestamptz := waitrow.clock();
  r waitrow.runs;
begin
  insert into waitrow.runs (namespace, id, type, input, parent, dormant, status, run_at, created_at)
  values (space, run_id, of_type, given, owner, owner is not null, 'running',
          case when owner is null then now end, now)
  on conflict (id, namespace) do nothing returning * into r;
  return r;
end $$;

CREATE FUNCTION waitrow.invalid(path text, message text, e waitrow.state DEFAULT NULL::waitrow.state) RETURNS waitrow.answer
    LANGUAGE plpgsql IMMUTABLE
    AS $$
declare
  a waitrow.answer := waitrow.refusal('invalid', path || ': ' || message, e);
begin
  a.violations := jsonb_build_array(jsonb_build_object('path', string_to_array(path, '.'), 'message', message));
  return a;
end $$;

CREATE FUNCTION waitrow.is_available(e waitrow.escalations, actor text, now timestamp with time zone) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select e.status = 'pending' and (e.claimed_until > now and e.assigned_to is distinct from actor) is not true
$$;

CREATE FUNCTION waitrow.is_overdue(deadline timestamp with time zone, idle_until timestamp with time zone, now timestamp with time zone) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select (least(deadline, idle_until) <= now) is true
$$;

CREATE FUNCTION waitrow.is_writable() RETURNS json
    LANGUAGE sql
    AS $$
  select to_json(not current_setting('transaction_read_only')::boolean)
$$;

CREATE FUNCTION waitrow.iso(at timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  select to_char(at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
$$;

CREATE FUNCTION waitrow.key_lists(row_id uuid, kind waitrow.kind) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
begin
  return case kind
    when 'batch' then jsonb_build_object(
      'batch_pending', waitrow.open_keys(row_id),
      'batch_keys', array(select key from waitrow.items
                          where escalation_id = row_id and slot is not null order by slot))
    else jsonb_build_object(
      'accumulate_keys', array(select key from waitrow.items
                               where escalation_id = row_id and position is not null order by position))
  end;
end $$;

CREATE FUNCTION waitrow.lease_end() RETURNS timestamp with time zone
    LANGUAGE sql
    AS $$
  select waitrow.clock() + interval '10 seconds'
$$;

CREATE FUNCTION waitrow.lease_runs(types jsonb, busy jsonb, most integer, suspect_allowed boolean) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  now timestamptz := waitrow.clock();
  due record;
  r waitrow.runs;
  leased json[] := '{}';
  bytes bigint := 0;
begin
  perform set_config('synchronous_commit', 'off', true);
  for due in
    select d.* from jsonb_array_elements_text(types) known (type), lateral (
      select number, run_at, takeovers + (lease is not null)::int as takeovers from waitrow.runs
      where type = known.type and run_at <= now and (lease is null or not busy ? lease::text)
        and (suspect_allowed or takeovers + (lease is not null)::int < 2)
      order by run_at limit most for no key update skip locked) d
    order by d.run_at limit most
  loop
    if due.takeovers >= 2 then
      continue when not suspect_allowed;
      suspect_allowed := false;
    end if;
    update waitrow.runs set status = 'running', lease = gen_random_uuid(), run_at = waitrow.lease_end(),
      takeovers = due.takeovers
    where number = due.number returning * into r;
    leased := array_append(leased, json_build_object(
      'number', r.number, 'lease', r.lease, 'namespace', r.namespace, 'id', r.id, 'type', r.type, 'input', r.input,
      'created_at', r.created_at, 'turns', r.turns, 'takeovers', r.takeovers,
      'history', array(select waitrow.render_entry(n, r.namespace) from waitrow.entries n where run = r.number)));
    bytes := bytes + octet_length(leased[cardinality(leased)]::text);
    exit when bytes > waitrow.max_bytes();  -- Large histories must not add up to more than one answer can hold.
  end loop;
  return to_json(leased);
end $$;

CREATE FUNCTION waitrow.link(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  ids uuid[] := waitrow.lock_all(c);
  e waitrow.state := waitrow.lock_row(c, ids[1]);
  other waitrow.state := waitrow.lock_row(c, ids[2]);
  back waitrow.command;
  a waitrow.answer;
begin
  c.verb := 'add';
  back := c;
  c.partner := other.id;
  back.partner := e.id;
  back.item_key := e.id;
  back.payload := c.reciprocal_payload;
  back.metadata := null;
  a := coalesce(
    case when c."by" = c.reciprocal and not c."by" ? 'facet' or e.id = other.id
         then waitrow.invalid('reciprocal', 'names the same row as the selector', e) end,
    waitrow.unless_writable(e, c),
    case when other.id is not null then waitrow.unless_writable(other, c) end,
    waitrow.unless_addable(e, c),
    waitrow.refused_by_other(e, coalesce(waitrow.unless_writable(other, c), waitrow.unless_addable(other, back))),
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'item_schema', c.payload),
    waitrow.unless_valid(other, c, 'item_schema', back.payload, '{reciprocalPayload}'));
  if a.outcome is null then
    a := waitrow.put(e, c);
    a.reciprocal := to_json(waitrow.put(other, back));
  end if;
  return a;
end $$;

CREATE FUNCTION waitrow.live_partner(row_id uuid) RETURNS waitrow.state
    LANGUAGE sql
    AS $$
  select * from waitrow.state
  where id = row_id and status = 'pending' and not waitrow.is_overdue(deadline, idle_until, waitrow.clock())
$$;

CREATE FUNCTION waitrow.living_family(root bigint) RETURNS SETOF waitrow.runs
    LANGUAGE sql
    AS $$
  with recursive family (number) as (
    select root union all
    select unnest(array(select child.number from waitrow.runs child where child.parent = family.number)) from family)
  select * from waitrow.runs where number = any(array(table family)) and ended_at is null
$$;

CREATE FUNCTION waitrow.lock_all(c waitrow.command) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
declare
  locked uuid[];
  main uuid;
  picked uuid[];
begin
  loop
    main := waitrow.pick(c, c."by", case c.verb when 'link' then 'add' else 'remove' end, c.item_key);
    picked := array[
      main,
      case c.verb when 'link' then waitrow.pick(c, c.reciprocal, 'add', coalesce(main::text, ''))
                  when 'move' then waitrow.pick(c, c."to", 'add', c.item_key, main) end,
      (select reciprocal_id from waitrow.items where c.verb <> 'link' and key = c.item_key and escalation_id = main)];
    exit when picked = locked;
    perform waitrow.lock_rows(picked);
    locked := picked;
  end loop;
  return locked;
end $$;

CREATE FUNCTION waitrow.lock_family(root bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  r waitrow.runs;
begin
  for r in select * from waitrow.living_family(root) order by number desc loop
    perform waitrow.lock_waits(r);
    perform from waitrow.runs where number = r.number for update;
  end loop;
end $$;

CREATE FUNCTION waitrow.lock_row(c waitrow.command, row_id uuid) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
declare
  e waitrow.state;
begin
  select * into e from waitrow.state s where id = row_id and waitrow.sees(c, s.namespace, s.role) for no key update;
  return e;
end $$;

CREATE FUNCTION waitrow.lock_rows(ids uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  perform from waitrow.escalations where id = any(ids) order by id for no key update;
end $$;

CREATE FUNCTION waitrow.lock_signal(namespace text, signal_key text, alone boolean) RETURNS void
    LANGUAGE sql
    AS $$
  select case when alone
    then pg_advisory_xact_lock(hashtext('waitrow signal'), hashtext(namespace || signal_key) & 2047)
    else pg_advisory_xact_lock_shared(hashtext('waitrow signal'), hashtext(namespace || signal_key) & 2047) end
$$;

CREATE FUNCTION waitrow.lock_target(c waitrow.command) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
declare
  e waitrow.state;
  choice record;
begin
  if c."by" ? 'id' then
    select * into e from waitrow.state s
    where id = (c."by" ->> 'id')::uuid and waitrow.sees(c, s.namespace, s.role) for no key update;
  elsif c."by" ? 'signal_key' then
    select * into e from waitrow.state s
    where signal_key = c."by" ->> 'signal_key' and waitrow.sees(c, s.namespace, s.role) for no key update;
  elsif c.verb = 'claim' then
    e := waitrow.lock_unclaimed(c);
  else
    loop
      choice := waitrow.pick_by_facet(c, c."by" -> 'facet', c.verb, c.item_key, null);
      exit when choice.picked is not distinct from e.id;
      e := waitrow.lock_row(c, choice.picked);
      exit when e.version = choice.seen_version;
    end loop;
  end if;
  return e;
end $$;

CREATE FUNCTION waitrow.lock_unclaimed(c waitrow.command) RETURNS waitrow.state
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
declare
  given jsonb := coalesce(c.filter, waitrow.facet_filter(c."by" -> 'facet'));
  f waitrow.filter;
  seen record;
  e waitrow.state;
  busy uuid;
  reach int := 8;
begin
  loop
    f := waitrow.filter(given, c.namespace, c.actor, c.writes);
    busy := null;
    for seen in
      select m.id, m.version, row_number() over () as place from (
        select m.id, m.version from waitrow.matching(f) m
        where waitrow.is_available(m, null, f.now) and not waitrow.is_overdue(m.deadline, m.idle_until, f.now)
        order by m.priority, m.created_at limit reach) m
    loop
      select * into e from waitrow.state where id = seen.id and version = seen.version
      for no key update skip locked;
      if found then
        return e;
      end if;
      busy := coalesce(busy, seen.id);
    end loop;
    if busy is null then
      return null;
    elsif seen.place = reach then
      reach := reach * 8;
    else
      perform waitrow.lock_rows(array[busy]);
    end if;
  end loop;
end $$;

CREATE FUNCTION waitrow.lock_waits(r waitrow.runs) RETURNS SETOF waitrow.state
    LANGUAGE plpgsql
    AS $$
begin
  return query select * from waitrow.state where workflow_id = r.id and (run = r.number and status = 'pending') is true
               order by id::text for no key update;
end $$;

CREATE FUNCTION waitrow.looked_up(space text, lookups jsonb) RETURNS TABLE(name text, entry json)
    LANGUAGE sql STABLE
    AS $$
  select coalesce(l."as", l.key), waitrow.entry(space, l.domain, l.key, l.version)
  from jsonb_to_recordset(lookups) l (domain text, key text, version int, "as" text)
$$;

CREATE FUNCTION waitrow.matching(f waitrow.filter) RETURNS SETOF waitrow.escalations
    LANGUAGE sql STABLE
    AS $$
  select * from waitrow.escalations e
  where e.namespace = f.namespace
    and (f.ids is null or e.id = any(f.ids))
    -- Only plain equality lets the queue index supply the order.
    and (f.roles is null
         or case when cardinality(f.roles) = 1 then e.role = (f.roles)[1] else e.role = any(f.roles) end)
    and (f.statuses is null or e.status = any(f.statuses))
    and (f.kinds is null or e.kind = any(f.kinds))
    and (f.types is null or e.type = any(f.types))
    and (f.subtypes is null or e.subtype = any(f.subtypes))
    and (f.entity is null or e.entity = f.entity)
    and (f.workflow_id is null or e.workflow_id = f.workflow_id)
    and (f.assigned_to is null or e.assigned_to = f.assigned_to)
    and (f.available is null or waitrow.is_available(e, f.actor, f.now) = f.available)
    and (f.created_after is null or e.created_at > f.created_after)
    and (f.settled_after is null or e.settled_at > f.settled_after)
    and (f.expires_within is null
         or e.status = 'pending'
            and e.look_at <= f.now + waitrow.seconds(f.expires_within)
            and least(e.deadline, e.idle_until) <= f.now + waitrow.seconds(f.expires_within))
    and (f.facets is null or waitrow.contains(e, f.facets))
    and (f.any_of is null or case
      when waitrow.all_stored(f.any_of) then e.metadata <> '{}' and e.metadata @> any(f.any_of)
      else exists (select from unnest(f.any_of) facets where waitrow.contains(e, facets)) end)
    and (f.none_of is null or not case
      when waitrow.all_stored(f.none_of) then e.metadata @> any(f.none_of)
      else exists (select from unnest(f.none_of) facets where waitrow.contains(e, facets)) end)
    and (f.has_keys is null or waitrow.outline(e) ?& f.has_keys)
    and (f.ranges is null or not exists (
      select from jsonb_to_recordset(f.ranges) r (key text, gt numeric, gte numeric, lt numeric, lte numeric),
                  waitrow.number(waitrow.outline(e) -> r.key) n
      where n is null or n <= r.gt or n < r.gte or n >= r.lt or n > r.lte))
$$;

CREATE TABLE waitrow.events (
    "position" bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    escalation_id uuid NOT NULL,
    version integer NOT NULL,
    count integer,
    remaining integer,
    reciprocal_id uuid,
    namespace text NOT NULL,
    kind text NOT NULL,
    change text,
    role text,
    previous_role text,
    actor text,
    item_key text
);

CREATE VIEW waitrow.log AS
 SELECT waitrow.cursor(v."position", v.at) AS cursor,
    v."position",
    v.namespace,
    v.kind,
    v.at,
    v.escalation_id,
    v.version,
    v.role,
    v.previous_role,
    COALESCE(e.role, v.role) AS "current_role",
    v.actor,
    v.item_key,
    (NOT (v.change IS DISTINCT FROM 'removed'::text)) AS removed,
    v.count,
    v.remaining,
    v.reciprocal_id,
    v.change
   FROM (waitrow.events v
     LEFT JOIN waitrow.escalations e ON ((e.id = v.escalation_id)));

CREATE FUNCTION waitrow.matching_events(who jsonb, f jsonb) RETURNS SETOF waitrow.log
    LANGUAGE sql STABLE
    AS $$
  select * from waitrow.log v
  where v.namespace = who ->> 'namespace' and (not who ? 'sees' or v."current_role" = any(waitrow.texts(who -> 'sees')))
    and (f ->> 'escalation_ids' is null or v.escalation_id = any(waitrow.texts(f -> 'escalation_ids')::uuid[]))
    and (f ->> 'roles' is null
         or v.role = any(waitrow.texts(f -> 'roles')) or v.previous_role = any(waitrow.texts(f -> 'roles')))
    and (f ->> 'kinds' is null or v.kind = any(waitrow.texts(f -> 'kinds')))
    and (f ->> 'item_key' is null or v.item_key = f ->> 'item_key')
    and (f ->> 'facets' is null or exists (
      select from waitrow.escalations e where e.id = v.escalation_id and waitrow.contains(e, f -> 'facets')))
$$;

CREATE FUNCTION waitrow.matching_runs(who jsonb, f jsonb) RETURNS SETOF waitrow.runs
    LANGUAGE sql STABLE
    AS $$
  select * from waitrow.runs
  where namespace = who ->> 'namespace'
    and (not who ? 'writes' or type = any(array(
      select t.type from waitrow.workflow_types t where roles && waitrow.texts(who -> 'writes'))))
    and (f ->> 'type' is null or type = f ->> 'type')
    and (f ->> 'status' is null or status = (f ->> 'status')::waitrow.run_status)
$$;

CREATE FUNCTION waitrow.max_bytes() RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$ select 64 << 20 $$;

CREATE FUNCTION waitrow.max_held() RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$ select 1000 $$;

CREATE FUNCTION waitrow.max_items() RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$ select 100000 $$;

CREATE FUNCTION waitrow.max_metadata() RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$ select 64 << 10 $$;

CREATE FUNCTION waitrow.may_use(rights text[], of_type text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
  select rights is null or exists (select from waitrow.workflow_types where type = of_type and roles && rights)
$$;

CREATE FUNCTION waitrow.merged(a json, b json) RETURNS json
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when b is null or b::text = '{}' then a when a is null or a::text = '{}' then b
              else (left(rtrim(a::text), -1) || ',' || substr(b::text, 2))::json end
$$;

CREATE FUNCTION waitrow.metadata(e waitrow.escalations) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
  select case when e.kind = 'single' then e.metadata else waitrow.outline(e) || waitrow.key_lists(e.id, e.kind) end
$$;

CREATE FUNCTION waitrow.move(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  ids uuid[] := waitrow.lock_all(c);
  source waitrow.state := waitrow.lock_row(c, ids[1]);
  e waitrow.state := waitrow.lock_row(c, ids[2]);
  partner waitrow.state := waitrow.live_partner(ids[3]);
  old_key text := case when partner.id is not null then (waitrow.entry_linking(partner.id, source, c.item_key)).key end;
  new_key text := case when old_key = source.id::text then e.id::text else old_key end;
  a waitrow.answer;
begin
  c.verb := 'add';
  c.partner := ids[3];
  c.payload := (select payload from waitrow.items where key = c.item_key and escalation_id = source.id);
  a := coalesce(
    case when c."by" = c."to" and not c."by" ? 'facet' or e.id = source.id
         then waitrow.invalid('to', 'names the row that the item is moving from', e) end,
    waitrow.unless_writable(source, c),
    waitrow.unless_writable(e, c),
    waitrow.unless_partner_writable(source, partner, c),
    waitrow.unless_removable(source, c.item_key),
    case when e.id = c.partner then waitrow.invalid('to', 'names the row that the item is linked to', e) end,
    waitrow.unless_addable(e, c),
    case when exists (select from waitrow.items
                      where key = new_key and escalation_id = partner.id and new_key <> old_key)
         then waitrow.refusal('reciprocal-duplicate', 'The linked row already holds the destination.', e) end,
    waitrow.unless_valid(e, c, 'item_schema', c.payload));
  if a.outcome is not null then
    return a;
  end if;
  perform waitrow.take(source, c);
  a := waitrow.put(e, c);
  if partner.id is not null then
    update waitrow.items set key = new_key, reciprocal_id = e.id where key = old_key and escalation_id = partner.id;
    c.verb := 'move';
    c.item_key := new_key;
    c.partner := e.id;
    a.reciprocal := to_json(waitrow.save(partner, c, 'updated'));
  end if;
  return a;
end $$;

CREATE FUNCTION waitrow.named_keys(row_id uuid, kind waitrow.kind, facets jsonb) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
declare
  named text[] := waitrow.texts(facets -> 'accumulate_keys') || waitrow.texts(facets -> 'batch_pending')
                  || waitrow.texts(facets -> 'batch_keys');
  present jsonb;
  open jsonb;
begin
  if named is null or kind = 'single' then
    return '{}';
  end if;
  select coalesce(jsonb_agg(key), '[]'), coalesce(jsonb_agg(key) filter (where at is null), '[]')
  into present, open from waitrow.items where key = any(named) and escalation_id = row_id;
  return case kind when 'batch' then jsonb_build_object('batch_keys', present, 'batch_pending', open)
                   else jsonb_build_object('accumulate_keys', present) end;
end $$;

CREATE FUNCTION waitrow.number(value jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when jsonb_typeof(value) = 'number' then value::numeric end
$$;

CREATE FUNCTION waitrow.open_keys(row_id uuid) RETURNS text[]
    LANGUAGE sql STABLE
    AS $$
  select array(select key from waitrow.items
               where escalation_id = row_id and slot is not null and at is null order by slot)
$$;

CREATE FUNCTION waitrow.outbox_has(since xid8, open xid8[]) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
  return exists (select from waitrow.outbox where txid >= since or txid = any(open));
end $$;

CREATE FUNCTION waitrow.outline(e waitrow.escalations) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
  select e.metadata || waitrow.counters(e.kind, e.count, e.max)
$$;

CREATE FUNCTION waitrow.pick(c waitrow.command, selector jsonb, verb text, item_key text, other_than uuid DEFAULT NULL::uuid) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
begin
  if selector ? 'id' then
    return selector ->> 'id';
  elsif selector ? 'signal_key' then
    return (select id from waitrow.escalations
            where signal_key = selector ->> 'signal_key' and (namespace = c.namespace) is true);
  end if;
  return (waitrow.pick_by_facet(c, selector -> 'facet', verb, item_key, other_than)).picked;
end $$;

CREATE FUNCTION waitrow.pick_by_facet(c waitrow.command, facet jsonb, verb text, item_key text, other_than uuid, OUT picked uuid, OUT seen_version integer) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
declare
  kind waitrow.kind := case when verb in ('fill', 'flag') then 'batch'
                            when verb in ('add', 'remove') then 'accumulator' end;
  f waitrow.filter := waitrow.filter(waitrow.facet_filter(facet, kind), c.namespace, c.actor, c.writes);
  holding waitrow.filter := f;
  size int := waitrow.entry_size(item_key, c.payload, c.actor);
begin
  if verb = 'add' then
    -- Adds by one facet take turns, or two of one key could each pick a different row.
    perform pg_advisory_xact_lock(hashtext('waitrow facet'), hashtext(c.namespace || f.facets));
  end if;
  if kind = 'accumulator' then
    holding.ids := waitrow.holders(jsonb_build_object('accumulate_keys', array[item_key]));
    -- A row that has just delivered the key counts too: a double-read must not land in the next bin.
    if holding.ids is distinct from '{}' then
      select e.id, e.version into picked, seen_version from waitrow.sharing(holding) e
      join waitrow.items i on i.key = item_key and i.escalation_id = e.id
      where e.id is distinct from other_than
        and (e.status = 'pending' and not waitrow.is_overdue(e.deadline, e.idle_until, f.now)
             or verb = 'add' and not e.replaces
                and (e.status = 'pending' or e.status <> 'cancelled' and e.settled_at > f.now - interval '10s'))
      order by e.status, e.priority, e.created_at limit 1;
    end if;
  elsif verb in ('resolve', 'release') and c.actor is not null then
    select e.id, e.version into picked, seen_version from waitrow.sharing(f) e
    where e.status = 'pending' and e.assigned_to = c.actor and e.claimed_until > f.now
      and not waitrow.is_overdue(e.deadline, e.idle_until, f.now)
    order by e.priority, e.created_at limit 1;
  end if;
  -- An add looks first for a row with room.
  foreach size in array case when verb = 'add' then array[size, null] else array[null::int] end loop
    exit when picked is not null;
    select e.id, e.version into picked, seen_version from waitrow.sharing(f) e
    where e.status = 'pending' and not waitrow.is_overdue(e.deadline, e.idle_until, f.now)
      and e.id is distinct from other_than and (size is null or waitrow.has_room(e.count, e.max, e.bytes, size))
    order by e.priority, e.created_at limit 1;
  end loop;
end $$;

CREATE FUNCTION waitrow.prune_lapsed() RETURNS json
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
declare
  now timestamptz := waitrow.clock();
  pruned bigint;
begin
  if not pg_try_advisory_xact_lock(hashtext('waitrow prune'), 0) then
    return '0';
  end if;
  with oldest as (select position, at from waitrow.events order by position limit 1001),
  -- The log loses only a prefix, and keeps its last old event: a cursor there has missed nothing.
  events as (
    delete from waitrow.events where position < (
      select coalesce(min(position) filter (where at > now - interval '168 hours') - 1, max(position)) from oldest)
    returning 1),
  receipts as (
    delete from waitrow.receipts where key = any(array(
      select key from waitrow.receipts where at <= now - interval '24 hours' order by at limit 1000
      for update skip locked))
    returning 1),
  -- Kept for a day, so that the sender can still learn what happened.
  held as (
    delete from waitrow.held where id = any(array(
      select id from waitrow.held where held_until <= now - interval '24 hours' order by held_until limit 1000
      for update skip locked))
    returning 1)
  select count(*) into pruned from (table events union all table receipts union all table held) gone;
  return to_json(pruned);
end $$;

CREATE FUNCTION waitrow.prune_settled(who jsonb, age double precision) RETURNS json
    LANGUAGE plpgsql
    AS $$
declare
  cutoff timestamptz := waitrow.clock() - waitrow.seconds(age);
  old_rows uuid[];
  old_runs bigint[];
begin
  if who ? 'sees' then
    raise 'Only admins may prune.' using errcode = 'WR002';
  end if;
  old_rows := array(
    select id from waitrow.escalations e
    where settled_at < cutoff and namespace = who ->> 'namespace'
      and not exists (select from waitrow.runs where number = e.run and ended_at is null)
      and not exists (select from waitrow.temporal_waits
                      where escalation_id = e.id and coalesce(wake_at, check_at) is not null)
    limit 100 for update skip locked);
  old_rows := array(  -- Only so many that their items are quick to delete.
    select id from (select id, sum(coalesce(count, 0)) over (order by id) - coalesce(count, 0) as earlier
                    from waitrow.escalations where id = any(old_rows)) weighed where earlier < 20000);
  delete from waitrow.temporal_waits where escalation_id = any(old_rows);
  delete from waitrow.items where escalation_id = any(old_rows) and position is not null;
  delete from waitrow.items where escalation_id = any(old_rows) and slot is not null;
  delete from waitrow.flags where escalation_id = any(old_rows);
  delete from waitrow.escalations where id = any(old_rows);
  old_runs := array(
    select number from waitrow.runs r
    where ended_at < cutoff and namespace = who ->> 'namespace'
      and not exists (select from waitrow.runs where number = r.parent and ended_at is null)
    limit 100 for update skip locked);
  delete from waitrow.entries where run = any(old_runs);
  delete from waitrow.runs where number = any(old_runs);
  return to_json(cardinality(old_rows) + cardinality(old_runs));
end $$;

CREATE FUNCTION waitrow.publish() RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  todo record := waitrow.unseen();
begin
  if waitrow.outbox_has(todo.since, todo.open) then
    perform from waitrow.publisher for update;
    todo := waitrow.unseen();
    update waitrow.publisher
    set snapshot = waitrow.drain_outbox(todo.since, todo.open), server_started = pg_postmaster_start_time();
  end if;
  return (select to_json(waitrow.cursor(position, at)) from waitrow.events order by position desc limit 1);
end $$;

CREATE FUNCTION waitrow.put(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  e := waitrow.with_item(e, c);
  if e.count = e.max and e.resolve_at_max then
    return waitrow.settle(e, c, 'completed', 'count');
  end if;
  return waitrow.save(e, c, 'accepted');
end $$;

CREATE FUNCTION waitrow.queue_wake(row_id uuid) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
  update waitrow.temporal_waits set wake_at = waitrow.clock() where escalation_id = row_id;
  return found;
end $$;

CREATE FUNCTION waitrow.queues(who jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
declare
  f waitrow.filter := waitrow.filter('{"statuses": ["pending"]}', who);
begin
  return (
    select coalesce(json_agg(queue order by role), '[]') from (
      select role, coalesce(pending, 0) as pending, coalesce(available, 0) as available, oldest_at
      from (select role, count(*) as pending, min(created_at) as oldest_at,
                   count(*) filter (where waitrow.is_available(e, f.actor, f.now)) as available
            from waitrow.matching(f) e where role is not null group by role) busy
      full join unnest(f.roles) own (role) using (role)) queue);
end $$;

CREATE FUNCTION waitrow.read_form(who jsonb, role text, pin integer) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select case when waitrow.sees(who, who ->> 'namespace', role) then waitrow.form(who ->> 'namespace', role, pin) end
$$;

CREATE FUNCTION waitrow.read_held(who jsonb, key text) RETURNS json
    LANGUAGE sql
    AS $$
  select coalesce(json_agg(json_build_object(
    'item_key', item_key, 'held_until', held_until,
    'outcome', case when outcome = 'held' and held_until <= waitrow.clock() then 'not-found' else outcome end
  ) order by id), '[]')
  from waitrow.held
  where signal_key = key and namespace = who ->> 'namespace' and sender is not distinct from who ->> 'actor'
$$;

CREATE FUNCTION waitrow.read_histories(who jsonb, ids jsonb, most integer, after bigint) RETURNS json
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  perform waitrow.afford(400 * sum(least(version, most)))
  from waitrow.escalations where id = any(waitrow.texts(ids)::uuid[]);
  return to_json(array(
    select to_json(array(
      select v from waitrow.log v
      where escalation_id = wanted.id::uuid and position > after and waitrow.sees(who, namespace, "current_role")
      order by escalation_id, position limit most))
    from jsonb_array_elements_text(ids) wanted (id)));
end $$;

CREATE FUNCTION waitrow.read_items(who jsonb, ids jsonb, most integer, after integer) RETURNS json
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
  visible uuid[];
  bytes bigint;
begin
  select array_agg(e.id order by n), sum(e.bytes) into visible, bytes
  from jsonb_array_elements_text(ids) with ordinality wanted (id, n)
  left join waitrow.escalations e on e.id = wanted.id::uuid and waitrow.sees(who, e.namespace, e.role);
  if bytes > waitrow.max_bytes() then
    perform waitrow.afford(sum(i.size)) from unnest(visible) e (id), lateral (
      select size from waitrow.items where escalation_id = e.id and position > after order by position limit most) i;
  end if;
  return to_json(array(
    select to_json(array(select i from (
      select escalation_id, key as item_key, position, at, payload, actor, reciprocal_id from waitrow.items
      where escalation_id = e.id and position > after order by position limit most) i))
    from unnest(visible) e (id)));
end $$;

CREATE FUNCTION waitrow.read_knowledge(who jsonb, domain text, key text, pin integer) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select case when not who ? 'sees' then waitrow.entry(who ->> 'namespace', domain, key, pin) end
$$;

CREATE FUNCTION waitrow.read_rows(who jsonb, ids jsonb, parts jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
  rendered text;
  rows text[] := '{}';
  bytes bigint := 0;
begin
  for rendered in
    select to_json(shown)::text
    from jsonb_array_elements_text(ids) wanted (id),
    lateral (select * from waitrow.escalations where id = wanted.id::uuid offset 0) e,
    lateral (select
      e.id, e.version, e.signal_key, e.kind, e.status, e.trigger, e.role, e.type, e.subtype, e.priority,
      e.description, e.entity, e.workflow_type, e.workflow_id, e.count, e.max, e.max - e.count as remaining,
      e.assigned_to, e.claimed_until, e.created_at, e.updated_at, least(e.deadline, e.idle_until) as expires_at,
      e.settled_at,
      case when not parts ? 'metadata' then '{}' when e.kind = 'single' then e.metadata
           else e.metadata || waitrow.counters(e.kind, e.count, e.max)
                || waitrow.key_lists(e.id, e.kind) end as metadata,
      case when not parts ? 'envelope' then '{}' when e.kind <> 'batch' then e.envelope
           else waitrow.merged(e.envelope, waitrow.batch_envelope(e.id)) end as envelope,
      case when parts ? 'resolver_payload' then e.resolver_payload end as resolver_payload,
      case when parts ? 'pending_keys' and e.kind = 'batch' then waitrow.open_keys(e.id) else '{}' end as pending_keys,
      case when parts ? 'flags' and e.kind = 'batch' then array(
        select json_build_object('item_key', key, 'label', label, 'at', at, 'payload', payload, 'actor', actor)
        from waitrow.flags where escalation_id = e.id order by at) else '{}' end as flags,
      case when parts ? 'form' then waitrow.form(e.namespace, e.role, e.schema_version) end as form,
      case when parts ? 'lookup' and e.lookups is not null then (
        select json_object_agg(name, entry -> 'data') from waitrow.looked_up(e.namespace, e.lookups)
      ) else '{}' end as lookup
    ) shown
    where waitrow.sees(who, e.namespace, e.role)
  loop
    bytes := bytes + octet_length(rendered);
    if waitrow.afford(bytes) then
      rows := array_append(rows, rendered);
    end if;
  end loop;
  return '[' || array_to_string(rows, ',') || ']';
end $$;

CREATE FUNCTION waitrow.read_runs(who jsonb, ids jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return waitrow.render_runs(array(
    select r.number from jsonb_array_elements_text(ids) wanted (id),
    lateral (select number from waitrow.matching_runs(who, '{}') where id = wanted.id offset 0) r));
end $$;

CREATE FUNCTION waitrow.read_schema(form uuid, part text) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select case part when 'schema' then schema else item_schema end from waitrow.forms where id = form
$$;

CREATE FUNCTION waitrow.read_selected(who jsonb, selector jsonb, parts jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
declare
  picked uuid := selector ->> 'id';
begin
  if selector ? 'signal_key' then
    select id into picked from waitrow.escalations
    where signal_key = selector ->> 'signal_key' and (namespace = who ->> 'namespace') is true;
  elsif selector ? 'facet' then
    picked := waitrow.first_candidate(waitrow.filter(waitrow.facet_filter(selector -> 'facet'), who));
  end if;
  return waitrow.read_rows(who, jsonb_build_array(picked), parts);
end $$;

CREATE FUNCTION waitrow.record(name text, checksum text) RETURNS void
    LANGUAGE sql
    AS $_$insert into waitrow.ledger values ($1, $2)
          on conflict (name) do update set checksum = $2, applied_at = now()$_$;

CREATE FUNCTION waitrow.record_types(types jsonb) RETURNS json
    LANGUAGE sql
    AS $$
  insert into waitrow.workflow_types select key, waitrow.texts(value) from jsonb_each(types) order by key
  on conflict (type) do update set roles = excluded.roles;
  update waitrow.runs set run_at = waitrow.clock() where number in (
    select number from waitrow.runs
    where type in (select jsonb_object_keys(types)) and run_at is not null and status = 'waiting'
      and error is not null
    for no key update skip locked);
  select null::json
$$;

CREATE FUNCTION waitrow.refusal(outcome text, message text, e waitrow.state DEFAULT NULL::waitrow.state) RETURNS waitrow.answer
    LANGUAGE sql IMMUTABLE
    AS $$
  select waitrow.answer(outcome, false, message, e)
$$;

CREATE FUNCTION waitrow.refused_by_other(e waitrow.state, other waitrow.answer) RETURNS waitrow.answer
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
declare
  a waitrow.answer := waitrow.refusal(
    'reciprocal-' || case when other.outcome like 'already-%' then 'terminal'
                          else replace(other.outcome, '-item', '') end,
    'The reciprocal row refused. ' || other.message, e);
begin
  a.reciprocal := to_json(other);
  return a;
end $$;

CREATE FUNCTION waitrow.release(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  e.assigned_to := null;
  e.claimed_until := null;
  return waitrow.save(e, c, 'released', 'released');
end $$;

CREATE FUNCTION waitrow.remove(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  ids uuid[] := waitrow.lock_all(c);
  e waitrow.state := waitrow.lock_row(c, ids[1]);
  partner waitrow.state := waitrow.live_partner(ids[3]);
  a waitrow.answer := coalesce(
    waitrow.unless_writable(e, c),
    waitrow.unless_partner_writable(e, partner, c),
    waitrow.unless_removable(e, c.item_key));
begin
  if a.outcome is not null then
    return a;
  end if;
  c.partner := ids[3];
  a := waitrow.take(e, c);
  if partner.id is not null then
    c.item_key := (waitrow.entry_linking(partner.id, e, c.item_key)).key;
    c.partner := e.id;
    a.reciprocal := to_json(waitrow.take(partner, c));
  end if;
  return a;
end $$;

CREATE TABLE waitrow.entries (
    run bigint NOT NULL,
    key text NOT NULL,
    shape text,
    asked integer NOT NULL,
    turn integer,
    due_at timestamp with time zone,
    answered_at timestamp with time zone,
    outcome json
);

CREATE FUNCTION waitrow.render_entry(n waitrow.entries, space text) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
begin
  if n.turn is not null and n.outcome is null then
    select json_build_object('status', status, 'value', waitrow.returned(resolver_payload, resolution))
    into n.outcome from waitrow.escalations where signal_key = substr(n.key, 6) and (namespace = space) is true;
  end if;
  return json_build_object('key', n.key, 'shape', n.shape, 'turn', n.turn, 'at', n.answered_at, 'outcome', n.outcome);
end $$;

CREATE FUNCTION waitrow.render_run(r waitrow.runs) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
begin
  return json_build_object(
    'id', r.id, 'number', r.number, 'type', r.type, 'status', r.status, 'input', r.input, 'result', r.result,
    'error', r.error,
    'parent_id', case when r.parent is not null then (select id from waitrow.runs where number = r.parent) end);
end $$;

CREATE FUNCTION waitrow.render_runs(numbers bigint[]) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
declare
  r waitrow.runs;
  runs json[] := '{}';
  bytes bigint := 0;
begin
  for r in select * from waitrow.runs where number = any(numbers) order by number desc loop
    runs := array_append(runs, waitrow.render_run(r));
    bytes := bytes + octet_length(runs[cardinality(runs)]::text);
    perform waitrow.afford(bytes);
  end loop;
  return to_json(runs);
end $$;

CREATE FUNCTION waitrow.renew_leases(leases jsonb) RETURNS json
    LANGUAGE sql
    AS $$
  with held as (select key::bigint as number, value::uuid as lease from jsonb_each_text(leases)),
  renewed as (
    update waitrow.runs set run_at = waitrow.lease_end() where number in (
      select number from waitrow.runs join held using (number, lease) for no key update of runs skip locked))
  select to_json(array(
    select lease from held
    where not exists (select from waitrow.runs r where r.number = held.number and r.lease = held.lease)))
$$;

CREATE FUNCTION waitrow.resolve(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  return coalesce(
    waitrow.unless_pending(e),
    waitrow.unless_unclaimed(e, c, c.assert_claim),
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'schema', c.payload),
    waitrow.settle(e, c, 'resolved', 'resolve'));
end $$;

CREATE FUNCTION waitrow.retry(r waitrow.runs) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  since int := (select turn from waitrow.entries where run = r.number and key = r.failed_on);
  failures text[] := array(select waitrow.call_of(key) from waitrow.entries
                           where run = r.number and turn >= since and outcome -> 'error' is not null);
  child waitrow.runs;
begin
  with forgotten as (
    delete from waitrow.entries
    where run = r.number and (asked >= since or waitrow.call_of(key) in (select unnest(failures))) returning *
  )
  insert into waitrow.entries (run, key, asked, outcome)
  select run, 'kept:' || waitrow.call_of(key), 0, outcome from forgotten
  where key like 'step:%' and outcome -> 'value' is not null on conflict do nothing;
  for child in
    select * from waitrow.runs
    where parent = r.number and status = 'failed' and 'join:' || id in (select unnest(failures)) for no key update
  loop
    perform waitrow.retry(child);
  end loop;
  update waitrow.runs set status = 'running', run_at = waitrow.clock(), error = null, failed_on = null, takeovers = 0
  where number = r.number;
end $$;

CREATE FUNCTION waitrow.returned(resolver_payload json, resolution json) RETURNS json
    LANGUAGE sql STABLE
    AS $_$
  select waitrow.merged(resolver_payload, ('{"$resolution":' || resolution::text || '}')::json)
$_$;

CREATE FUNCTION waitrow.ring(topics text) RETURNS json
    LANGUAGE sql
    AS $$
  select pg_notify('waitrow', topics); select null::json
$$;

CREATE FUNCTION waitrow.rows_containing(ids jsonb, facets jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_nestloop TO 'off'
    SET jit TO 'off'
    AS $$
declare
  matches json;
begin
  with touched as materialized (select e from waitrow.escalations e where id = any(waitrow.texts(ids)::uuid[])),
  pairs as materialized (select (e).id, key, value from touched, jsonb_each((e).metadata)),
  wanted as materialized (
    select * from jsonb_array_elements(facets) with ordinality given (whole, n) left join lateral (
      select * from jsonb_each(whole)
      where jsonb_typeof(value) not in ('object', 'array') and key <> all(waitrow.derived_names())
      limit 1) pair on true),
  candidates as materialized (
    select n, whole, e from wanted join pairs using (key, value) join touched on (e).id = pairs.id
    union all select n, whole, e from wanted, touched where key is null)
  select json_agg(coalesce(matched, '[]') order by n) into matches from wanted left join (
    select n, json_agg((e).id) as matched from candidates where waitrow.contains(e, whole) group by n) m using (n);
  return matches;
end $$;

CREATE FUNCTION waitrow.save(e waitrow.state, c waitrow.command, outcome text, event text DEFAULT 'updated'::text, previous_role text DEFAULT NULL::text) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  e := waitrow.store(waitrow.announce(e, c, event, previous_role), c.metadata);
  return waitrow.answer(outcome, true, null, e);
end $$;

CREATE FUNCTION waitrow.save_version(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  d record;
  latest json;
begin
  if c.writes is not null then
    return waitrow.refusal('forbidden', 'Only admins may save forms and knowledge.');
  end if;
  select * into d from json_to_record(c.detail) d (role text, domain text, key text);
  perform pg_advisory_xact_lock(hashtext('waitrow catalog'), hashtext(concat(c.namespace, d.role, d.domain, d.key)));
  latest := coalesce(waitrow.form(c.namespace, d.role, null), waitrow.entry(c.namespace, d.domain, d.key, null));
  -- Compared as text, since the order of a form's properties is part of it.
  if (select bool_and(coalesce((latest -> part)::text, 'null') = coalesce((c.detail -> part)::text, 'null'))
      from unnest('{schema,item_schema,data}'::text[]) part) and latest is not null then
    return waitrow.answer('already-exists', false, 'The latest version is the same.', null, latest);
  elsif c.verb = 'save_form' then
    insert into waitrow.forms (namespace, role, version, schema, item_schema)
    values (c.namespace, d.role, coalesce((latest ->> 'version')::int, 0) + 1,
            c.detail -> 'schema', c.detail -> 'item_schema');
    return waitrow.answer('created', true, null, null, waitrow.form(c.namespace, d.role, null));
  end if;
  insert into waitrow.knowledge (namespace, domain, key, version, data)
  values (c.namespace, d.domain, d.key, coalesce((latest ->> 'version')::int, 0) + 1, c.detail -> 'data');
  return waitrow.answer('created', true, null, null, waitrow.entry(c.namespace, d.domain, d.key, null));
end $$;

CREATE FUNCTION waitrow.search(who jsonb, given jsonb, ordering jsonb, most integer, parts jsonb) RETURNS json
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    AS $_$
declare
  f waitrow.filter := waitrow.filter(given, who);
  key text;
  down boolean;
  absent text;
  sorted text[];
  columns text[];
  places text[];
  beyond text := 'false';
  ids jsonb;
begin
  for n in reverse jsonb_array_length(ordering -> 'keys') - 1 .. 0 loop
    key := ordering -> 'keys' ->> n;
    down := ordering -> 'descending' -> n;
    absent := case when down then '-infinity' else 'infinity' end;  -- Rows with no such time come last.
    columns := array_prepend(case
      when key = 'expires_at' then format('coalesce(least(deadline, idle_until), %L)', absent)
      when key = 'settled_at' and f.settled_after is null and ('pending' <> all(f.statuses)) is not true
        then format('coalesce(settled_at, %L)', absent)
      else quote_ident(key) end, columns);
    places := array_prepend(format('coalesce($2 ->> %s, %L)::%s', n, absent,
      case key when 'id' then 'uuid' when 'priority' then 'int' else 'timestamptz' end), places);
    sorted := array_prepend(columns[1] || case when down then ' desc' else '' end, sorted);
    beyond := format('%1$s %2$s= %3$s and (%1$s %2$s %3$s or %4$s)',
                     columns[1], case when down then '<' else '>' end, places[1], beyond);
  end loop;
  if ordering -> 'after' = 'null' then
    beyond := 'true';
  elsif not ordering -> 'descending' @> to_jsonb(not down) then
    -- With one direction, a row comparison says the same and lets an index start at the place.
    beyond := format('(%s) %s (%s)', array_to_string(columns, ', '), case when down then '<' else '>' end,
                     array_to_string(places, ', '));
  end if;
  if 'settled_at' = any(columns) then
    beyond := beyond || ' and settled_at is not null';
  end if;
  execute format('select to_jsonb(array(select id from waitrow.matching($1) where %s order by %s limit $3))',
                 beyond, array_to_string(sorted, ', '))
  into ids using f, ordering -> 'after', most;
  return waitrow.read_rows(who, ids, parts);
end $_$;

CREATE FUNCTION waitrow.search_events(who jsonb, f jsonb, most integer, before bigint) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
begin
  return to_json(array(select v from waitrow.matching_events(who, f) v
                       where before is null or position < before order by position desc limit most));
end $$;

CREATE FUNCTION waitrow.search_runs(who jsonb, f jsonb, most integer, before bigint) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
begin
  return waitrow.render_runs(array(select number from waitrow.matching_runs(who, f)
                                   where before is null or number < before order by number desc limit most));
end $$;

CREATE FUNCTION waitrow.seconds(n double precision) RETURNS interval
    LANGUAGE sql IMMUTABLE
    AS $$
  select make_interval(secs => n)
$$;

CREATE FUNCTION waitrow.sees(who jsonb, namespace text, role text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select (namespace = who ->> 'namespace' and (not who ? 'sees' or who -> 'sees' ? role)) is true
$$;

CREATE FUNCTION waitrow.sees(c waitrow.command, namespace text, role text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select (namespace = c.namespace and waitrow.allows(c.sees, role)) is true
$$;

CREATE FUNCTION waitrow.settle(e waitrow.state, c waitrow.command, outcome text, trigger text) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  a waitrow.answer;
  value json;
  resolver json;
begin
  e.status := case when trigger is null then 'cancelled' when trigger = 'timeout' then 'expired' else 'resolved' end;
  e.trigger := trigger;
  e.settled_at := waitrow.clock();
  e.claimed_until := null;
  if e.status = 'resolved' and c.actor is not null then
    c.metadata := coalesce(c.metadata, '{}') || jsonb_build_object('resolved_by', c.actor);
    resolver := json_strip_nulls(
      json_build_object('escalationId', e.id, 'resolvedBy', c.actor, 'resolvedByEmail', c.email));
  end if;
  value := waitrow.delivered(e, case when trigger = 'resolve' then c.payload end);
  if value is not null then
    update waitrow.escalations set resolver_payload = value, resolution = resolver where id = e.id;
  end if;
  a := waitrow.save(e, c, outcome, e.status::text);
  a.signaled := case when e.run is not null then waitrow.answer_entry(e.run, 'wait:' || e.signal_key, null)
                     else e.workflow_id is not null and waitrow.queue_wake(e.id) end;
  return a;
end $$;

CREATE FUNCTION waitrow.sharing(f waitrow.filter) RETURNS SETOF waitrow.escalations
    LANGUAGE sql STABLE
    AS $$
  select * from waitrow.escalations e
  where e.namespace = f.namespace and (f.ids is null or e.id = any(f.ids)) and waitrow.contains(e, f.facets)
    and (f.roles is null or e.role = any(f.roles)) and (f.kinds is null or e.kind = any(f.kinds))
$$;

CREATE FUNCTION waitrow.start(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  d record;
  declared text[];
  r waitrow.runs;
  a waitrow.answer;
begin
  select * into d from json_to_record(c.detail) d (id text, type text, roles text[], input json);
  select roles into declared from waitrow.workflow_types where type = d.type;
  if not found and d.roles is not null then
    declared := d.roles;
    insert into waitrow.workflow_types values (d.type, d.roles) on conflict do nothing;
  end if;
  if declared is null or not declared && c.writes then
    return waitrow.refusal(
      'not-found', format('No worker has recorded a workflow type %s that you can see.', to_json(d.type)));
  end if;
  r := waitrow.insert_run(c.namespace, d.id, d.type, d.input, null);
  if r.number is null then
    select * into r from waitrow.runs where id = d.id and namespace = c.namespace;
    return waitrow.answer('already-exists', false, format('The workflow id %s is taken.', to_json(d.id)), null,
                          case when waitrow.may_use(c.writes, r.type) then waitrow.render_run(r) end);
  end if;
  a := waitrow.answer('created', true, null, null, waitrow.render_run(r));
  a.signaled := true;
  return a;
end $$;

CREATE FUNCTION waitrow.steer(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  r waitrow.runs;
  a waitrow.answer;
begin
  select * into r from waitrow.runs where id = c.id and namespace = c.namespace and waitrow.may_use(c.writes, type);
  if not found then
    return waitrow.refusal('not-found', format('No workflow that you can see has the id %s.', to_json(c.id)));
  end if;
  if c.verb = 'terminate' and r.ended_at is null then
    perform waitrow.lock_family(r.number);
  end if;
  select * into r from waitrow.runs where number = r.number for no key update;
  if c.verb = 'terminate' and r.ended_at is null then
    perform waitrow.terminate(r.number, c);
    a := waitrow.answer('cancelled', true);
  elsif c.verb = 'retry' and r.status = 'failed' then
    perform waitrow.retry(r);
    a := waitrow.answer('updated', true);
  else
    a := waitrow.refusal('invalid', format('The workflow is %s%s.', r.status,
                                           case c.verb when 'retry' then '; only a failed one can be retried' end));
  end if;
  a.signaled := a.ok;
  a.detail := (select waitrow.render_run(fresh) from waitrow.runs fresh where number = r.number);
  return a;
end $$;

CREATE FUNCTION waitrow.store(e waitrow.state, patch jsonb) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
begin
  update waitrow.escalations set
    version = e.version, updated_at = waitrow.clock(), status = e.status, trigger = e.trigger,
    settled_at = e.settled_at, role = e.role, priority = e.priority, schema_version = e.schema_version,
    count = e.count, arrivals = e.arrivals, bytes = e.bytes,
    assigned_to = e.assigned_to, claimed_until = e.claimed_until, deadline = e.deadline, idle_until = e.idle_until,
    look_at = case when e.status = 'pending' then least(e.look_at, e.deadline, e.idle_until, e.claimed_until) end,
    metadata = coalesce(metadata || patch, metadata)
  where id = e.id;
  return e;
end $$;

CREATE FUNCTION waitrow.take(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  c.verb := 'remove';
  return waitrow.save(waitrow.without(e, c.item_key), c, 'removed');
end $$;

CREATE FUNCTION waitrow.temporal_acknowledge(ids jsonb) RETURNS json
    LANGUAGE sql
    AS $$
  update waitrow.temporal_waits set wake_at = null where escalation_id = any(array(
    select escalation_id from waitrow.temporal_waits where escalation_id = any(waitrow.texts(ids)::uuid[])
    for no key update skip locked));
  select null::json
$$;

CREATE FUNCTION waitrow.temporal_cancel(of_chain text, keys jsonb) RETURNS json
    LANGUAGE plpgsql
    AS $$
declare
  e waitrow.state;
begin
  for e in
    select * from waitrow.state
    where id = any(array(select escalation_id from waitrow.temporal_waits
                         where chain = of_chain and check_at is not null))
      and (status = 'pending' and (keys is null or keys ? signal_key)) is true
    order by id for no key update
  loop
    perform waitrow.cancel(e, null::waitrow.command);
    -- Only a run that was reset meanwhile still waits. Sent at once, this would race the run's own ending.
    update waitrow.temporal_waits set wake_at = wake_at + interval '10 seconds' where escalation_id = e.id;
  end loop;
  return null;
end $$;

CREATE FUNCTION waitrow.temporal_end(of_chain text) RETURNS json
    LANGUAGE sql
    AS $$
  select waitrow.temporal_cancel(of_chain, null);
  -- A row that registered since the line above stays watched.
  update waitrow.temporal_waits set check_at = null where escalation_id = any(array(
    select escalation_id from waitrow.temporal_waits join waitrow.escalations e on e.id = escalation_id
    where chain = of_chain and check_at is not null and e.status <> 'pending'
    for no key update of temporal_waits skip locked));
  select null::json
$$;

CREATE FUNCTION waitrow.temporal_register(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  d record;
  owner waitrow.runs;
  w waitrow.temporal_waits;
  a waitrow.answer;
  key text := c.declaration ->> 'signal_key';
  first_check timestamptz := waitrow.clock() + interval '1 minute';
begin
  select * into d from json_to_record(c.detail) d (
    route text, workflow_id text, workflow_type text, chain text, generation bigint, carried text[], shape text);
  owner.id := d.workflow_id;
  owner.type := d.workflow_type;
  a := waitrow.create_row(c, owner);
  if a.ok then
    insert into waitrow.temporal_waits (escalation_id, route, workflow_id, chain, generation, shape, check_at)
    values (a.escalation_id, d.route, d.workflow_id, d.chain, d.generation, d.shape, first_check);
  else
    select * into w from waitrow.temporal_waits where escalation_id = a.escalation_id and (chain = d.chain) is true;
    if not found then
      return a;
    elsif w.generation < d.generation and key <> all(d.carried) then
      return waitrow.refusal('already-exists', format(
        'An earlier run of this workflow finished waiting on %s. In a loop, put the iteration in the signal key.',
        to_json(key)));
    elsif w.shape <> d.shape then
      return waitrow.refusal('already-exists', format(
        'An earlier run of this workflow declared %s with another `batch` or `accumulate`.', to_json(key)));
    end if;
    update waitrow.temporal_waits set route = d.route, check_at = first_check where escalation_id = w.escalation_id;
    a.outcome := 'already-exists';
    a.ok := true;
  end if;
  -- A workflow may continue as new for ever, so what its earlier runs finished is left to pruning.
  update waitrow.temporal_waits set check_at = null where escalation_id = any(array(
    select escalation_id from waitrow.temporal_waits join waitrow.escalations e on e.id = escalation_id
    where chain = d.chain and check_at is not null and generation < d.generation
      and e.id <> a.escalation_id and e.status <> 'pending' and e.signal_key <> all(d.carried)
    for no key update of temporal_waits skip locked));
  a.detail := waitrow.temporal_report(a.escalation_id);
  return a;
end $$;

CREATE FUNCTION waitrow.temporal_report(row_id uuid) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
declare
  value text := waitrow.temporal_value(row_id);
begin
  return json_build_object(
    'id', row_id, 'status', (select status from waitrow.escalations where id = row_id),
    'size', octet_length(value), 'value', case when octet_length(value) <= 64 << 10 then value::json end);
end $$;

CREATE FUNCTION waitrow.temporal_slice(row_id uuid, start integer, size integer) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select to_json(replace(encode(
    substr(convert_to(waitrow.temporal_value(row_id), 'UTF8'), start + 1, size), 'base64'), E'\n', ''))
$$;

CREATE FUNCTION waitrow.temporal_suspect(of_route text, workflow_ids jsonb) RETURNS json
    LANGUAGE sql
    AS $$
  update waitrow.temporal_waits set check_at = waitrow.clock() where escalation_id = any(array(
    select escalation_id from waitrow.temporal_waits join waitrow.escalations e on e.id = escalation_id
    where e.workflow_id = any(waitrow.texts(workflow_ids)) and (e.status = 'pending' and route = of_route) is true
    for no key update of temporal_waits skip locked));
  select null::json
$$;

CREATE FUNCTION waitrow.temporal_take_checks(of_route text, most integer) RETURNS json
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  now timestamptz := waitrow.clock();
  checks json;
begin
  with taken as (
    update waitrow.temporal_waits set check_at = now + least(interval '1 hour', greatest(
      interval '1 minute', now - (select created_at from waitrow.escalations where id = escalation_id)))
    where escalation_id = any(array(
      select escalation_id from waitrow.temporal_waits where route = of_route and check_at <= now
      order by check_at limit most for no key update skip locked))
    returning workflow_id, chain)
  select json_agg(json_build_array(workflow_id, chain)) into checks from (select distinct * from taken) workflows;
  return coalesce(checks, '[]');
end $$;

CREATE FUNCTION waitrow.temporal_take_wakes(of_route text, most integer, seconds double precision) RETURNS json
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  now timestamptz := waitrow.clock();
  wakes json;
begin
  with taken as (
    update waitrow.temporal_waits set wake_at = now + waitrow.seconds(seconds) where escalation_id = any(array(
      select escalation_id from waitrow.temporal_waits where route = of_route and wake_at <= now
      order by wake_at limit most for no key update skip locked))
    returning escalation_id, workflow_id)
  select json_agg(json_build_object(
    'id', escalation_id, 'workflow_id', workflow_id, 'report', waitrow.temporal_report(escalation_id)))
  into wakes from taken;
  return coalesce(wakes, '[]');
end $$;

CREATE FUNCTION waitrow.temporal_value(row_id uuid) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  select waitrow.returned(resolver_payload, resolution)::text from waitrow.escalations where id = row_id
$$;

CREATE FUNCTION waitrow.terminate(root bigint, c waitrow.command) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  r waitrow.runs;
begin
  -- Round again for any child that was started before its parent was locked.
  while exists (select from waitrow.living_family(root)) loop
    for r in select * from waitrow.living_family(root) order by number loop
      perform from waitrow.runs where number = r.number and ended_at is null for update;
      continue when not found;
      perform waitrow.end_run(r, c, 'terminated', null, r.error);
    end loop;
  end loop;
end $$;

CREATE FUNCTION waitrow.texts(list jsonb) RETURNS text[]
    LANGUAGE sql IMMUTABLE STRICT
    AS $$
  select case when jsonb_typeof(list) = 'array' then array(select jsonb_array_elements_text(list)) end
$$;

CREATE FUNCTION waitrow.unless_accumulator(e waitrow.state) RETURNS waitrow.answer
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when e.kind <> 'accumulator'
              then waitrow.refusal('not-accumulator', 'The row does not declare `accumulate`.', e) end
$$;

CREATE FUNCTION waitrow.unless_addable(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  held int;
  linked boolean;
begin
  if e.kind <> 'accumulator' then
    return waitrow.unless_accumulator(e);
  end if;
  select size, reciprocal_id is not null into held, linked
  from waitrow.items where key = c.item_key and escalation_id = e.id;
  if found and (linked or not e.replaces) then
    return waitrow.refusal('duplicate-item', format('The row already holds %s.', to_json(c.item_key)), e);
  end if;
  return coalesce(
    waitrow.unless_pending(e),
    case when held is null and not waitrow.has_room(e.count, e.max, 0, 0)
         then waitrow.refusal('full', format('The row holds its maximum of %s items.', e.count), e) end,
    waitrow.unless_fits(e, waitrow.entry_size(c.item_key, c.payload, c.actor) - coalesce(held, 0)));
end $$;

CREATE FUNCTION waitrow.unless_declarable(c waitrow.command, d waitrow.declaration, e waitrow.state) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  missing text;
  item record;
  a waitrow.answer;
  unchecked jsonb := '[]';
  bytes bigint := 0;
begin
  if d.schema_version is not null and not exists (
    select from waitrow.forms where namespace = c.namespace and role = d.role and version = d.schema_version
  ) then
    return waitrow.invalid(
      'schemaVersion', format('the role %s has no form version %s', to_json(d.role), d.schema_version));
  end if;
  if d.lookups is not null then
    select name into missing from waitrow.looked_up(c.namespace, d.lookups) where entry is null;
    if found then
      return waitrow.invalid(
        'lookups', format('%s names a knowledge entry or version that does not exist', to_json(missing)));
    end if;
  end if;
  if d.filled is null then
    return null;
  end if;
  for item in select * from json_to_recordset(d.filled) f (item_key text, payload json, actor text) loop
    bytes := bytes + waitrow.entry_size(item.item_key, item.payload, item.actor);
    a := waitrow.unless_valid(e, c, 'schema', item.payload, array['filled', item.item_key]);
    if a.outcome is not null and a.unchecked is null then
      return a;
    end if;
    unchecked := unchecked || coalesce(a.unchecked, '[]');
  end loop;
  if unchecked <> '[]' then
    a := waitrow.refusal('invalid', null);
    a.unchecked := unchecked;
    return a;
  end if;
  return case when bytes > waitrow.max_bytes() then waitrow.invalid('filled', 'would pass 64 MiB') end;
end $$;

CREATE FUNCTION waitrow.unless_fits(e waitrow.state, more integer) RETURNS waitrow.answer
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when e.bytes + more > waitrow.max_bytes()
              then waitrow.refusal('full', 'The collection would pass 64 MiB.', e) end
$$;

CREATE FUNCTION waitrow.unless_open(e waitrow.state, item_key text) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  filled boolean;
begin
  if e.kind <> 'batch' then
    return waitrow.refusal('not-batch', 'The row does not declare `batch`.', e);
  end if;
  select position is not null into filled from waitrow.items where key = item_key and escalation_id = e.id;
  if not found then
    return waitrow.refusal('unknown-item', format('The batch does not declare %s.', to_json(item_key)), e);
  elsif filled then
    return waitrow.refusal('duplicate-item', format('%s is already filled.', to_json(item_key)), e);
  end if;
  return waitrow.unless_pending(e);
end $$;

CREATE FUNCTION waitrow.unless_partner_writable(e waitrow.state, partner waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when partner.id is not null and not waitrow.allows(c.writes, partner.role)
              then waitrow.refusal('forbidden', 'The item is linked to a row that you may not write.', e) end
$$;

CREATE FUNCTION waitrow.unless_patch_fits(e waitrow.state, patch jsonb) RETURNS waitrow.answer
    LANGUAGE plpgsql STRICT
    AS $$
declare
  own text := (select ((metadata - 'schema_version') || patch)::text from waitrow.escalations where id = e.id);
begin
  -- The limit is on compact JSON, but jsonb prints spaces between its strings.
  if octet_length(own) > waitrow.max_metadata()
     and octet_length(regexp_replace(own, '("(?:[^"\\]|\\.)*")| ', '\1', 'g')) > waitrow.max_metadata() then
    return waitrow.invalid('metadata', 'would pass 64 KiB with this patch', e);
  end if;
  return null;
end $$;

CREATE FUNCTION waitrow.unless_pending(e waitrow.state) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  a waitrow.answer;
begin
  if e.status <> 'pending' then
    return waitrow.refusal('already-' || e.status, format('The row is already %s.', e.status), e);
  elsif waitrow.is_overdue(e.deadline, e.idle_until, waitrow.clock()) then
    a := waitrow.refusal('already-expired', 'The row''s deadline has passed.', e);
    a.signaled := (waitrow.expire(e)).signaled;
    return a;
  end if;
  return null;
end $$;

CREATE FUNCTION waitrow.unless_removable(e waitrow.state, item_key text) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
begin
  return coalesce(
    waitrow.unless_accumulator(e),
    waitrow.unless_pending(e),
    case when not exists (select from waitrow.items where key = item_key and escalation_id = e.id)
         then waitrow.refusal('item-absent', format('The row does not hold %s.', to_json(item_key)), e) end);
end $$;

CREATE FUNCTION waitrow.unless_unclaimed(e waitrow.state, c waitrow.command, own_needed boolean) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  claimant text := waitrow.claimant(e);
begin
  if claimant is not null and claimant is distinct from c.actor then
    return waitrow.refusal('claimed-by-other', format('%s has claimed the row until %s.',
                                                      to_json(claimant), waitrow.iso(e.claimed_until)), e);
  elsif own_needed and claimant is null then
    return waitrow.refusal('claim-required', 'You hold no live claim on the row.', e);
  end if;
  return null;
end $$;

CREATE FUNCTION waitrow.unless_valid(e waitrow.state, c waitrow.command, part text, payload json, place text[] DEFAULT '{}'::text[]) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  form uuid;
  name text;
  a waitrow.answer;
begin
  select case when part = 'schema' or item_schema is not null then id end into form from waitrow.forms
  where namespace = e.namespace and role = e.role and version <= coalesce(e.schema_version, 2147483647)
  order by version desc limit 1;
  if form is null then
    return null;
  end if;
  payload := coalesce(payload, '{}');
  name := concat_ws(' ', form, part, encode(sha256(convert_to(payload::text, 'UTF8')), 'hex'));
  if c.verdicts -> name = '[]' then
    return null;
  end if;
  a := waitrow.refusal('invalid', null, e);
  if c.verdicts -> name is null then
    a.unchecked := jsonb_build_array(jsonb_build_object('form', form, 'part', part, 'payload', payload::text));
  else
    select jsonb_agg(jsonb_set(v, '{path}', path)),
           'The payload does not fit the form. ' || string_agg(concat_ws(
             ': ', nullif(array_to_string(waitrow.texts(path), '.'), ''), v ->> 'message'), '; ') filter (where n <= 5)
    into a.violations, a.message
    from jsonb_array_elements(c.verdicts -> name) with ordinality found (v, n),
         lateral (select to_jsonb(place) || (v -> 'path') as path) placed;
  end if;
  return a;
end $$;

CREATE FUNCTION waitrow.unless_writable(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql IMMUTABLE
    AS $$
begin
  if e.id is null then
    return waitrow.refusal('not-found', case
      when c.filter is null and not c."by" ? 'facet' then 'No row that you can see matches the selector.'
      when c.verb = 'claim' then 'No unclaimed row that you may write matches.'
      else 'No pending row that you may write, of the kind that this write needs, matches the selector.' end);
  elsif not waitrow.allows(c.writes, e.role) then
    return waitrow.refusal('forbidden', format('You may watch the role %s, but not write to it.', to_json(e.role)), e);
  end if;
  return null;
end $$;

CREATE FUNCTION waitrow.unseen(OUT since xid8, OUT open xid8[]) RETURNS record
    LANGUAGE sql STABLE
    AS $$
  select coalesce(pg_snapshot_xmax(seen), '0'), array(select pg_snapshot_xip(seen))
  from (select case when server_started = pg_postmaster_start_time() then snapshot end from waitrow.publisher) p (seen)
$$;

CREATE FUNCTION waitrow.update(e waitrow.state, c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  a waitrow.answer;
  previous_role text;
begin
  c.metadata := nullif(c.changes -> 'metadata', 'null');
  a := coalesce(
    waitrow.unless_pending(e),
    case when c.writes is not null then waitrow.unless_unclaimed(e, c, false) end,
    waitrow.unless_patch_fits(e, c.metadata));
  if a.outcome is not null then
    return a;
  end if;
  e := waitrow.after_lapse(e);
  if c.changes ->> 'role' is not null and c.changes ->> 'role' is distinct from e.role then
    previous_role := e.role;
    e.role := c.changes ->> 'role';
    e.assigned_to := null;
    e.claimed_until := null;
    e.schema_version := null;
    update waitrow.escalations set metadata = metadata - 'schema_version' where id = e.id;
  end if;
  if c.changes ? 'assignee' and c.changes ->> 'assignee' is distinct from e.assigned_to then
    e.assigned_to := c.changes ->> 'assignee';
    e.claimed_until := null;
  end if;
  if c.changes ? 'timeout' then
    e.deadline := waitrow.clock() + waitrow.seconds((c.changes ->> 'timeout')::float8);
  end if;
  e.priority := coalesce((c.changes ->> 'priority')::int, e.priority);
  return waitrow.save(e, c, 'updated', 'updated', previous_role);
end $$;

CREATE FUNCTION waitrow.with_item(e waitrow.state, c waitrow.command) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
declare
  now timestamptz := waitrow.clock();
  needed int := waitrow.entry_size(c.item_key, c.payload, c.actor);
begin
  if e.replaces then
    e := waitrow.without(e, c.item_key);
  end if;
  e.count := e.count + 1;
  e.arrivals := e.arrivals + 1;
  e.bytes := e.bytes + needed;
  e.idle_until := now + e.idle_timeout;
  insert into waitrow.items (escalation_id, key, position, size, at, reciprocal_id, actor, payload)
  values (e.id, c.item_key, e.arrivals, needed, now, c.partner, c.actor, c.payload);
  return e;
end $$;

CREATE FUNCTION waitrow.without(e waitrow.state, item_key text) RETURNS waitrow.state
    LANGUAGE plpgsql
    AS $$
declare
  freed int;
begin
  delete from waitrow.items where key = item_key and escalation_id = e.id returning size into freed;
  if found then
    e.count := e.count - 1;
    e.bytes := e.bytes - freed;
  end if;
  return e;
end $$;

CREATE FUNCTION waitrow.write(commands json, patience text, joined boolean) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '0'
    AS $$
declare
  answers waitrow.answer[];
begin
  if current_setting('transaction_isolation') <> 'read committed' then
    raise 'Writes need a READ COMMITTED transaction, in which a guard sees the write that it waited for.'
      using errcode = 'WR002';
  end if;
  patience := set_config('lock_timeout', patience, true);
  begin
    answers := waitrow.apply_all(commands);
    if exists (select from unnest(answers) where unchecked is not null) then
      raise sqlstate 'WR000';
    elsif joined then
      -- Only the caller knows when this commits, so the bell has to ride along.
      perform pg_notify('waitrow', 'changes runs');
    end if;
  exception
    when sqlstate 'WR000' then null;
    when lock_not_available or deadlock_detected then
      if joined then
        raise;  -- The caller's earlier locks may be part of it, so only the caller can start over.
      end if;
      return null;
  end;
  return to_json(answers);
end $$;

CREATE FUNCTION waitrow.write_row(c waitrow.command) RETURNS waitrow.answer
    LANGUAGE plpgsql
    AS $$
declare
  e waitrow.state;
  a waitrow.answer;
begin
  if c.verb = 'claim' and c.actor is null then
    return waitrow.invalid('caller', 'a claim needs someone to hold it: use engine.acting_as(Caller(id=...))');
  end if;
  e := waitrow.lock_target(c);
  if e.id is null and c.hold_for > 0 and c."by" ? 'signal_key' then
    a := waitrow.hold(c);
    if a.outcome is not null then
      return a;
    end if;
    e := waitrow.lock_target(c);
  end if;
  if e.id is null or not waitrow.allows(c.writes, e.role) then
    return waitrow.unless_writable(e, c);
  end if;
  case c.verb
    when 'add' then return waitrow.add(e, c);
    when 'fill' then return waitrow.fill(e, c);
    when 'resolve' then return waitrow.resolve(e, c);
    when 'flag' then return waitrow.flag(e, c);
    when 'claim' then return waitrow.claim(e, c);
    when 'release' then return waitrow.give_up(e, c);
    when 'update' then return waitrow.update(e, c);
    when 'cancel' then return waitrow.cancel(e, c);
  end case;
end $$;

CREATE TABLE waitrow.flags (
    escalation_id uuid NOT NULL,
    key text NOT NULL,
    size integer NOT NULL,
    at timestamp with time zone NOT NULL,
    label text NOT NULL,
    actor text,
    payload json
);

CREATE TABLE waitrow.forms (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    namespace text NOT NULL,
    role text NOT NULL,
    version integer NOT NULL,
    schema json NOT NULL,
    item_schema json
);

CREATE TABLE waitrow.held (
    id bigint NOT NULL,
    namespace text NOT NULL,
    signal_key text NOT NULL,
    sender text,
    item_key text,
    held_until timestamp with time zone NOT NULL,
    outcome text DEFAULT 'held'::text NOT NULL,
    command json
);

ALTER TABLE waitrow.held ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME waitrow.held_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE waitrow.knowledge (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    namespace text NOT NULL,
    domain text NOT NULL,
    key text NOT NULL,
    version integer NOT NULL,
    data json NOT NULL
);

CREATE TABLE waitrow.ledger (
    name text NOT NULL,
    checksum text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE VIEW waitrow.lt_escalations AS
 SELECT e.id,
    e.namespace,
    e.signal_key,
    (e.kind)::text AS kind,
    (e.status)::text AS status,
    e.version,
    e.trigger,
    e.role,
    e.type,
    e.subtype,
    e.priority,
    e.description,
    e.entity,
    e.workflow_type,
    e.workflow_id,
    waitrow.metadata(e.*) AS metadata,
    (waitrow.envelope(e.*))::jsonb AS envelope,
    (e.resolver_payload)::jsonb AS resolver_payload,
    e.assigned_to,
    e.claimed_until,
    e.created_at,
    e.updated_at,
    LEAST(e.deadline, e.idle_until) AS expires_at,
    e.settled_at
   FROM waitrow.escalations e;

CREATE VIEW waitrow.lt_items AS
 SELECT items.escalation_id,
    items.key AS item_key,
    (items."position" IS NULL) AS open,
    items."position",
    (items.payload)::jsonb AS payload,
    items.at,
    items.actor,
    items.reciprocal_id
   FROM waitrow.items;

CREATE TABLE waitrow.outbox (
    id bigint NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    at timestamp with time zone NOT NULL,
    escalation_id uuid NOT NULL,
    version integer NOT NULL,
    count integer,
    remaining integer,
    reciprocal_id uuid,
    namespace text NOT NULL,
    kind text NOT NULL,
    change text,
    role text,
    previous_role text,
    actor text,
    item_key text
);

ALTER TABLE waitrow.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME waitrow.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE waitrow.publisher (
    snapshot pg_snapshot,
    server_started timestamp with time zone
)
WITH (fillfactor='10');

CREATE TABLE waitrow.receipts (
    key uuid NOT NULL,
    fingerprint uuid NOT NULL,
    at timestamp with time zone NOT NULL,
    answer json
)
WITH (fillfactor='70');

ALTER TABLE waitrow.runs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME waitrow.runs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE waitrow.temporal_waits (
    escalation_id uuid NOT NULL,
    route text NOT NULL,
    workflow_id text NOT NULL,
    chain text NOT NULL,
    generation bigint NOT NULL,
    shape text NOT NULL,
    wake_at timestamp with time zone,
    check_at timestamp with time zone
);

CREATE TABLE waitrow.workflow_types (
    type text NOT NULL,
    roles text[] NOT NULL
);

INSERT INTO waitrow.entries VALUES (1, 'step:quote(5f2fd685f8e26531):1:1', NULL, 0, 1, NULL, '2027-01-02 05:41:51.184841+00', '{"value":21}');
INSERT INTO waitrow.entries VALUES (1, 'change:fee', NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (1, 'wait:claimed', '304d6856242819ed', 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (4, 'step:quote(1c035f9a6989533a):1:1', NULL, 0, 1, NULL, '2027-01-02 05:41:51.196831+00', '{"error":"PermanentError: The price list is away.","type":"PermanentError","retry_in":null}');
INSERT INTO waitrow.entries VALUES (2, 'step:quote(df4fc6a4468a3ccb):1:1', NULL, 0, 1, NULL, '2027-01-02 05:41:51.199597+00', '{"value":21}');
INSERT INTO waitrow.entries VALUES (3, 'step:quote(779847bb42101e18):1:1', NULL, 0, 1, NULL, '2027-01-02 05:41:51.201006+00', '{"value":21}');
INSERT INTO waitrow.entries VALUES (2, 'change:fee', NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (2, 'wait:expiring', '304d6856242819ed', 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (3, 'change:fee', NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (7, 'wait:bin', 'd58fec66e4f1d6c6', 0, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (5, 'wait:signals-1', '304d6856242819ed', 0, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (6, 'wait:assembly', '848dd07ed997ba82', 0, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (8, 'sleep:3110400000.0s:1', NULL, 0, NULL, '2125-07-27 05:41:51.21151+00', NULL, NULL);
INSERT INTO waitrow.entries VALUES (9, 'wait:race', '304d6856242819ed', 0, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (9, 'sleep:3110400000.0s:1', NULL, 0, NULL, '2125-07-27 05:41:51.214944+00', NULL, NULL);
INSERT INTO waitrow.entries VALUES (10, 'child:family-1', '5d8d790513b23b33', 0, 1, NULL, '2027-01-02 05:41:51.21544+00', '{}');
INSERT INTO waitrow.entries VALUES (10, 'child:family-2', '5d8d790513b23b33', 1, 2, NULL, '2027-01-02 05:41:51.216535+00', '{}');
INSERT INTO waitrow.entries VALUES (10, 'join:family-2', NULL, 2, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (11, 'step:quote(7a228804a2af4f79):1:1', NULL, 0, 1, NULL, '2027-01-02 05:41:51.219164+00', '{"value":21}');
INSERT INTO waitrow.entries VALUES (12, 'step:quote(e5ab9ba99441b14f):1:1', NULL, 0, 1, NULL, '2027-01-02 05:41:51.219403+00', '{"value":21}');
INSERT INTO waitrow.entries VALUES (11, 'change:fee', NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (12, 'change:fee', NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (12, 'wait:family-2', '304d6856242819ed', 1, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.entries VALUES (11, 'wait:family-1', '304d6856242819ed', 1, 2, NULL, '2027-01-02 05:41:51.225122+00', NULL);
INSERT INTO waitrow.entries VALUES (10, 'join:family-1', NULL, 2, 3, NULL, '2027-01-02 05:41:51.22711+00', '{"value" : [22,false,"ann"]}');
INSERT INTO waitrow.entries VALUES (3, 'wait:woken', '304d6856242819ed', 1, 2, NULL, '2027-01-02 05:41:51.243742+00', NULL);

INSERT INTO waitrow.escalations VALUES ('ce95cea3-8a4d-442f-b05f-632b0e4530a3', 'default', 'expiring', 'single', 'pending', 1, 'finance', 5, NULL, 2, 'expiring', NULL, NULL, 0, 0, true, false, false, false, NULL, NULL, NULL, '2125-07-27 05:41:51.204641+00', NULL, '2125-07-27 05:41:51.204641+00', '2027-01-02 05:41:51.204641+00', '2027-01-02 05:41:51.204641+00', NULL, NULL, NULL, NULL, NULL, NULL, 'approval', '{"price": 21}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('31583954-03a7-4311-b95a-bdc48c9029b6', 'default', 'signals-1', 'single', 'pending', 1, NULL, 5, NULL, 5, 'signals', NULL, NULL, 0, 0, true, false, false, false, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 05:41:51.20861+00', '2027-01-02 05:41:51.20861+00', NULL, NULL, NULL, NULL, NULL, NULL, 'signals', '{}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('193020ac-adaa-4603-8f0f-6374cffd237c', 'default', 'race', 'single', 'pending', 1, NULL, 5, NULL, 9, 'race', NULL, NULL, 0, 0, true, false, false, false, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 05:41:51.214625+00', '2027-01-02 05:41:51.214625+00', NULL, NULL, NULL, NULL, NULL, NULL, 'race', '{}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('44b95cba-3d34-44d2-b75f-527cc1d178df', 'default', 'family-2', 'single', 'pending', 1, 'finance', 5, NULL, 12, 'family-2', NULL, NULL, 0, 0, true, false, false, false, NULL, NULL, NULL, '2125-07-27 05:41:51.220584+00', NULL, '2125-07-27 05:41:51.220584+00', '2027-01-02 05:41:51.220584+00', '2027-01-02 05:41:51.220584+00', NULL, NULL, NULL, NULL, NULL, NULL, 'approval', '{"price": 21}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('a362ac0c-1aca-4d2b-aaae-5ea924e610f1', 'default', 'family-1', 'single', 'resolved', 2, 'finance', 5, NULL, 11, 'family-1', NULL, NULL, 0, 0, true, false, false, false, NULL, NULL, NULL, '2125-07-27 05:41:51.2202+00', NULL, NULL, '2027-01-02 05:41:51.2202+00', '2027-01-02 05:41:51.224918+00', '2027-01-02 05:41:51.224312+00', 'resolve', NULL, NULL, NULL, NULL, 'approval', '{"price": 21, "resolved_by": "ann"}', '{}', NULL, '{"approved":false}', '{"escalationId":"a362ac0c-1aca-4d2b-aaae-5ea924e610f1","resolvedBy":"ann"}');
INSERT INTO waitrow.escalations VALUES ('cda2aa15-f5c9-4d3a-a701-78caa24bbc06', 'default', 'claimed', 'single', 'pending', 2, 'finance', 5, NULL, 1, 'claimed', NULL, NULL, 0, 0, true, false, false, false, NULL, 'ann', '2125-07-27 05:41:51.232285+00', '2125-07-27 05:41:51.191969+00', NULL, '2125-07-27 05:41:51.191969+00', '2027-01-02 05:41:51.191969+00', '2027-01-02 05:41:51.232657+00', NULL, NULL, NULL, NULL, NULL, NULL, 'approval', '{"price": 21}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('78409bff-3c34-485a-a4fa-3453fabfe96c', 'default', 'assembly', 'batch', 'pending', 3, 'floor', 5, NULL, 6, 'assembly', 1, 2, 1, 381, true, false, false, false, NULL, NULL, NULL, '2125-07-27 05:41:51.211355+00', NULL, '2125-07-27 05:41:51.211355+00', '2027-01-02 05:41:51.211355+00', '2027-01-02 05:41:51.235305+00', NULL, NULL, NULL, NULL, NULL, NULL, 'assembly', '{}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 'default', 'bin', 'accumulator', 'pending', 3, 'floor', 5, NULL, 7, 'bin', 2, 3, 2, 347, true, false, false, false, NULL, NULL, NULL, '2125-07-27 05:41:51.20825+00', NULL, '2125-07-27 05:41:51.20825+00', '2027-01-02 05:41:51.20825+00', '2027-01-02 05:41:51.238259+00', NULL, NULL, NULL, NULL, NULL, NULL, 'bin', '{}', '{}', NULL, NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('3b40b2d1-c2d2-43cd-9ef6-6d889de773b7', 'default', 'bag', 'accumulator', 'pending', 2, 'desk', 5, NULL, NULL, NULL, 1, NULL, 1, 196, true, false, false, false, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 05:41:51.229954+00', '2027-01-02 05:41:51.238332+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '{}', '[{"key": "sizes", "domain": "catalog"}]', NULL, NULL);
INSERT INTO waitrow.escalations VALUES ('8f11f008-5d9b-4532-98df-88784b5a1cfa', 'default', 'woken', 'single', 'resolved', 2, 'finance', 5, NULL, 3, 'woken', NULL, NULL, 0, 0, true, false, false, false, NULL, NULL, NULL, '2125-07-27 05:41:51.205071+00', NULL, NULL, '2027-01-02 05:41:51.205071+00', '2027-01-02 05:41:51.24363+00', '2027-01-02 05:41:51.243273+00', 'resolve', NULL, NULL, NULL, NULL, 'approval', '{"price": 21, "resolved_by": "ann"}', '{}', NULL, '{"approved":true}', '{"escalationId":"8f11f008-5d9b-4532-98df-88784b5a1cfa","resolvedBy":"ann"}');

INSERT INTO waitrow.events VALUES (0, '2027-01-02 05:41:51.126939+00', '4c597210-9407-4336-8e40-7b650ce5a965', 0, NULL, NULL, NULL, '', 'created', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (1, '2027-01-02 05:41:51.191969+00', 'cda2aa15-f5c9-4d3a-a701-78caa24bbc06', 1, NULL, NULL, NULL, 'default', 'created', NULL, 'finance', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (2, '2027-01-02 05:41:51.204641+00', 'ce95cea3-8a4d-442f-b05f-632b0e4530a3', 1, NULL, NULL, NULL, 'default', 'created', NULL, 'finance', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (3, '2027-01-02 05:41:51.205071+00', '8f11f008-5d9b-4532-98df-88784b5a1cfa', 1, NULL, NULL, NULL, 'default', 'created', NULL, 'finance', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (4, '2027-01-02 05:41:51.20825+00', '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 1, 0, 3, NULL, 'default', 'created', NULL, 'floor', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (5, '2027-01-02 05:41:51.20861+00', '31583954-03a7-4311-b95a-bdc48c9029b6', 1, NULL, NULL, NULL, 'default', 'created', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (6, '2027-01-02 05:41:51.211355+00', '78409bff-3c34-485a-a4fa-3453fabfe96c', 1, 0, 2, NULL, 'default', 'created', NULL, 'floor', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (7, '2027-01-02 05:41:51.214625+00', '193020ac-adaa-4603-8f0f-6374cffd237c', 1, NULL, NULL, NULL, 'default', 'created', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (8, '2027-01-02 05:41:51.2202+00', 'a362ac0c-1aca-4d2b-aaae-5ea924e610f1', 1, NULL, NULL, NULL, 'default', 'created', NULL, 'finance', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (9, '2027-01-02 05:41:51.220584+00', '44b95cba-3d34-44d2-b75f-527cc1d178df', 1, NULL, NULL, NULL, 'default', 'created', NULL, 'finance', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (10, '2027-01-02 05:41:51.224786+00', 'a362ac0c-1aca-4d2b-aaae-5ea924e610f1', 2, NULL, NULL, NULL, 'default', 'resolved', NULL, 'finance', NULL, 'ann', NULL);
INSERT INTO waitrow.events VALUES (11, '2027-01-02 05:41:51.229954+00', '3b40b2d1-c2d2-43cd-9ef6-6d889de773b7', 1, 0, NULL, NULL, 'default', 'created', NULL, 'desk', NULL, NULL, NULL);
INSERT INTO waitrow.events VALUES (12, '2027-01-02 05:41:51.232453+00', 'cda2aa15-f5c9-4d3a-a701-78caa24bbc06', 2, NULL, NULL, NULL, 'default', 'claimed', NULL, 'finance', NULL, 'ann', NULL);
INSERT INTO waitrow.events VALUES (13, '2027-01-02 05:41:51.234253+00', '78409bff-3c34-485a-a4fa-3453fabfe96c', 2, 1, 1, NULL, 'default', 'updated', 'added', 'floor', NULL, 'ann', 'left');
INSERT INTO waitrow.events VALUES (14, '2027-01-02 05:41:51.23528+00', '78409bff-3c34-485a-a4fa-3453fabfe96c', 3, 1, 1, NULL, 'default', 'updated', 'flagged', 'floor', NULL, 'ann', 'right');
INSERT INTO waitrow.events VALUES (15, '2027-01-02 05:41:51.23635+00', '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 2, 1, 2, NULL, 'default', 'updated', 'added', 'floor', NULL, 'ann', 'first');
INSERT INTO waitrow.events VALUES (16, '2027-01-02 05:41:51.238237+00', '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 3, 2, 1, '3b40b2d1-c2d2-43cd-9ef6-6d889de773b7', 'default', 'updated', 'added', 'floor', NULL, NULL, 'linked');
INSERT INTO waitrow.events VALUES (17, '2027-01-02 05:41:51.238318+00', '3b40b2d1-c2d2-43cd-9ef6-6d889de773b7', 2, 1, NULL, '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 'default', 'updated', 'added', 'desk', NULL, NULL, '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c');

INSERT INTO waitrow.flags VALUES ('78409bff-3c34-485a-a4fa-3453fabfe96c', 'right', 172, '2027-01-02 05:41:51.235155+00', 'late', 'ann', NULL);

INSERT INTO waitrow.forms VALUES ('3fd9d47c-71d0-41a9-90e1-4fd0c3d31f36', 'default', 'finance', 1, '{"type":"object","properties":{"approved":{"type":"boolean"}},"required":["approved"]}', NULL);

INSERT INTO waitrow.held OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'signals-2', NULL, NULL, '2200-01-01 00:00:00+00', 'held', '{"verb":"resolve","namespace":"default","actor":null,"email":null,"sees":null,"writes":null,"by":{"signal_key": "signals-2"},"to":null,"reciprocal":null,"filter":null,"item_key":null,"label":null,"payload":{"early":true},"reciprocal_payload":null,"metadata":null,"changes":null,"assert_claim":false,"hold_for":600,"duration":null,"receipt":null,"fingerprint":null,"verdicts":null,"id":null,"run":null,"lease":null,"declaration":null,"detail":null,"partner":null}');
INSERT INTO waitrow.held OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'next-bin', 'ann', 'early', '2200-01-01 00:00:00+00', 'held', '{"verb":"add","namespace":"default","actor":"ann","email":null,"sees":["finance","floor"],"writes":["finance","floor"],"by":{"signal_key": "next-bin"},"to":null,"reciprocal":null,"filter":null,"item_key":"early","label":null,"payload":null,"reciprocal_payload":null,"metadata":null,"changes":null,"assert_claim":null,"hold_for":604800,"duration":null,"receipt":null,"fingerprint":null,"verdicts":null,"id":null,"run":null,"lease":null,"declaration":null,"detail":null,"partner":null}');

INSERT INTO waitrow.items VALUES ('78409bff-3c34-485a-a4fa-3453fabfe96c', 'right', 2, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.items VALUES ('78409bff-3c34-485a-a4fa-3453fabfe96c', 'left', 1, 1, 209, '2027-01-02 05:41:51.233982+00', NULL, 'ann', '{"serial":1000000000000000000000000000000}');
INSERT INTO waitrow.items VALUES ('19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 'first', NULL, 1, 181, '2027-01-02 05:41:51.236165+00', NULL, 'ann', '{"grams":1.5}');
INSERT INTO waitrow.items VALUES ('19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', 'linked', NULL, 2, 166, '2027-01-02 05:41:51.238183+00', '3b40b2d1-c2d2-43cd-9ef6-6d889de773b7', NULL, NULL);
INSERT INTO waitrow.items VALUES ('3b40b2d1-c2d2-43cd-9ef6-6d889de773b7', '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', NULL, 1, 196, '2027-01-02 05:41:51.238303+00', '19eb72e6-a91f-48a9-a7ce-bd5d18abac9c', NULL, NULL);

INSERT INTO waitrow.knowledge VALUES ('a2cd1c3e-4512-4a42-ae47-67198bc1fb61', 'default', 'catalog', 'sizes', 1, '{"small":1}');

INSERT INTO waitrow.ledger VALUES ('0001_initial', 'e2055ad1fef000ba', '2027-01-02 05:41:51.114838+00');
INSERT INTO waitrow.ledger VALUES ('routines', 'ca47b289fbdaf515', '2027-01-02 05:41:51.114838+00');

INSERT INTO waitrow.outbox OVERRIDING SYSTEM VALUE VALUES (18, '815', '2027-01-02 05:41:51.243603+00', '8f11f008-5d9b-4532-98df-88784b5a1cfa', 2, NULL, NULL, NULL, 'default', 'resolved', NULL, 'finance', NULL, 'ann', NULL);

INSERT INTO waitrow.publisher VALUES ('814:814:', '2027-01-02 05:41:51.092982+00');

INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'claimed', 'approval', 'waiting', NULL, false, NULL, NULL, 1, 0, '2027-01-02 05:41:51.179263+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'failed', 'approval', 'failed', NULL, false, NULL, NULL, 1, 0, '2027-01-02 05:41:51.185976+00', NULL, 'StepFailed: quote: PermanentError: The price list is away.', 'step:quote(1c035f9a6989533a):1:1', NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'expiring', 'approval', 'waiting', NULL, false, NULL, NULL, 1, 0, '2027-01-02 05:41:51.181075+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (7, 'default', 'bin', 'bin', 'waiting', NULL, false, NULL, NULL, 0, 0, '2027-01-02 05:41:51.203664+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'signals', 'signals', 'waiting', NULL, false, NULL, NULL, 0, 0, '2027-01-02 05:41:51.194583+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (8, 'default', 'sleeper', 'sleeper', 'waiting', NULL, false, '2125-07-27 05:41:51.21151+00', NULL, 0, 0, '2027-01-02 05:41:51.206471+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (6, 'default', 'assembly', 'assembly', 'waiting', NULL, false, NULL, NULL, 0, 0, '2027-01-02 05:41:51.20069+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (9, 'default', 'race', 'race', 'waiting', NULL, false, '2125-07-27 05:41:51.214944+00', NULL, 0, 0, '2027-01-02 05:41:51.211381+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (12, 'default', 'family-2', 'approval', 'waiting', 10, false, NULL, NULL, 1, 0, '2027-01-02 05:41:51.216481+00', NULL, NULL, NULL, 'null', NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (11, 'default', 'family-1', 'approval', 'completed', 10, false, NULL, NULL, 2, 0, '2027-01-02 05:41:51.21516+00', '2027-01-02 05:41:51.226955+00', NULL, NULL, 'null', '[22,false,"ann"]');
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (10, 'default', 'family', 'family', 'waiting', NULL, false, NULL, NULL, 3, 0, '2027-01-02 05:41:51.212557+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'woken', 'approval', 'running', NULL, false, '2027-01-02 05:41:51.243742+00', NULL, 2, 0, '2027-01-02 05:41:51.181934+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO waitrow.runs OVERRIDING SYSTEM VALUE VALUES (13, 'default', 'next-bin', 'bin', 'running', NULL, false, '2027-01-02 05:41:51.244241+00', NULL, 0, 0, '2027-01-02 05:41:51.244241+00', NULL, NULL, NULL, NULL, NULL);

INSERT INTO waitrow.workflow_types VALUES ('approval', '{finance}');
INSERT INTO waitrow.workflow_types VALUES ('assembly', '{}');
INSERT INTO waitrow.workflow_types VALUES ('bin', '{}');
INSERT INTO waitrow.workflow_types VALUES ('family', '{}');
INSERT INTO waitrow.workflow_types VALUES ('race', '{}');
INSERT INTO waitrow.workflow_types VALUES ('signals', '{}');
INSERT INTO waitrow.workflow_types VALUES ('sleeper', '{}');

SELECT pg_catalog.setval('waitrow.held_id_seq', 2, true);

SELECT pg_catalog.setval('waitrow.outbox_id_seq', 18, true);

SELECT pg_catalog.setval('waitrow.runs_number_seq', 13, true);

ALTER TABLE ONLY waitrow.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (run, key);

ALTER TABLE ONLY waitrow.escalations
    ADD CONSTRAINT escalations_pkey PRIMARY KEY (id);

ALTER TABLE ONLY waitrow.events
    ADD CONSTRAINT events_pkey PRIMARY KEY ("position");

ALTER TABLE ONLY waitrow.flags
    ADD CONSTRAINT flags_pkey PRIMARY KEY (escalation_id, key);

ALTER TABLE ONLY waitrow.forms
    ADD CONSTRAINT forms_id_key UNIQUE (id);

ALTER TABLE ONLY waitrow.forms
    ADD CONSTRAINT forms_pkey PRIMARY KEY (namespace, role, version);

ALTER TABLE ONLY waitrow.held
    ADD CONSTRAINT held_pkey PRIMARY KEY (id);

ALTER TABLE ONLY waitrow.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (key, escalation_id);

ALTER TABLE ONLY waitrow.knowledge
    ADD CONSTRAINT knowledge_pkey PRIMARY KEY (namespace, domain, key, version);

ALTER TABLE ONLY waitrow.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (name);

ALTER TABLE ONLY waitrow.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (key);

ALTER TABLE ONLY waitrow.runs
    ADD CONSTRAINT runs_id_namespace_key UNIQUE (id, namespace);

ALTER TABLE ONLY waitrow.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);

ALTER TABLE ONLY waitrow.temporal_waits
    ADD CONSTRAINT temporal_waits_pkey PRIMARY KEY (escalation_id);

ALTER TABLE ONLY waitrow.workflow_types
    ADD CONSTRAINT workflow_types_pkey PRIMARY KEY (type);

CREATE INDEX entries_answered ON waitrow.entries USING btree (run, turn) WHERE (turn IS NOT NULL);

CREATE INDEX entries_sleeping ON waitrow.entries USING btree (run, due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX escalations_age ON waitrow.escalations USING btree (created_at, id);

CREATE INDEX escalations_facets ON waitrow.escalations USING gin (metadata jsonb_path_ops) WITH (fastupdate=off) WHERE (metadata <> '{}'::jsonb);

CREATE INDEX escalations_pending ON waitrow.escalations USING btree (namespace, priority, created_at, id) WHERE (status = 'pending'::waitrow.status);

CREATE INDEX escalations_pending_facets ON waitrow.escalations USING gin (metadata jsonb_path_ops) WITH (fastupdate=off) WHERE ((metadata <> '{}'::jsonb) AND (status = 'pending'::waitrow.status));

CREATE INDEX escalations_queue ON waitrow.escalations USING btree (role, namespace, priority, created_at, id) WHERE (status = 'pending'::waitrow.status);

CREATE INDEX escalations_settled ON waitrow.escalations USING btree (settled_at) WHERE (settled_at IS NOT NULL);

CREATE UNIQUE INDEX escalations_signal ON waitrow.escalations USING btree (signal_key, namespace) WHERE (signal_key IS NOT NULL);

CREATE INDEX escalations_timer ON waitrow.escalations USING btree (look_at) WHERE (look_at IS NOT NULL);

CREATE INDEX escalations_workflow ON waitrow.escalations USING btree (workflow_id) WHERE (workflow_id IS NOT NULL);

CREATE INDEX events_row ON waitrow.events USING btree (escalation_id, "position");

CREATE INDEX events_time ON waitrow.events USING btree (namespace, at);

CREATE INDEX held_lapse ON waitrow.held USING btree (held_until);

CREATE INDEX held_sender ON waitrow.held USING btree (sender) WHERE (outcome = 'held'::text);

CREATE INDEX held_signal ON waitrow.held USING btree (signal_key);

CREATE INDEX items_arrival ON waitrow.items USING btree (escalation_id, "position") WHERE ("position" IS NOT NULL);

CREATE INDEX items_declared ON waitrow.items USING btree (escalation_id, slot) WHERE (slot IS NOT NULL);

CREATE INDEX items_open ON waitrow.items USING btree (key) WHERE ("position" IS NULL);

CREATE INDEX outbox_txid ON waitrow.outbox USING btree (txid);

CREATE INDEX receipts_age ON waitrow.receipts USING btree (at);

CREATE INDEX runs_children ON waitrow.runs USING btree (parent, dormant) WHERE (parent IS NOT NULL);

CREATE INDEX runs_due ON waitrow.runs USING btree (type, run_at) WHERE (run_at IS NOT NULL);

CREATE INDEX runs_ended ON waitrow.runs USING btree (ended_at) WHERE (ended_at IS NOT NULL);

CREATE INDEX temporal_chains ON waitrow.temporal_waits USING btree (chain, generation) WHERE (check_at IS NOT NULL);

CREATE INDEX temporal_checks ON waitrow.temporal_waits USING btree (route, check_at) WHERE (check_at IS NOT NULL);

CREATE INDEX temporal_wakes ON waitrow.temporal_waits USING btree (route, wake_at) WHERE (wake_at IS NOT NULL);

-- PostgreSQL database dump complete
