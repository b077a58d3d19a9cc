-- What a worker does to a run: lease it, checkpoint it, and park or end it.

create or replace function waitrow.lease_end() returns timestamptz language sql as $$
  select waitrow.clock() + interval '10 seconds'
$$;

-- Also lets runs that were stuck on other code try this worker's.
create or replace function waitrow.record_types(types jsonb, their_starters jsonb default '{}') returns json
language sql as $$
  insert into waitrow.workflow_types (type, roles, starters)
  select key, waitrow.texts(value), coalesce(waitrow.texts(their_starters -> key), '{}')
  from jsonb_each(types) order by key
  on conflict (type) do update set roles = excluded.roles, starters = excluded.starters;
  update waitrow.runs set run_at = waitrow.clock() where number in (
    select number from waitrow.runs
    where type in (select jsonb_object_keys(types)) and run_at is not null and status = 'waiting'
      and error is not null
    for no key update skip locked);
  select null::json
$$;

-- A wait's answer is read from its row, so the workflow gets exactly what the row stores.
create or replace function waitrow.render_entry(n waitrow.entries, space text) returns json
language plpgsql stable as $$
begin
  if n.turn is not null and n.outcome is null then
    select json_build_object('status', status, 'value', waitrow.returned(resolver_payload, resolution))
    into n.outcome from waitrow.escalations where signal_key = substr(n.key, 6) and (namespace = space) is true;
  end if;
  return json_build_object('key', n.key, 'shape', n.shape, 'turn', n.turn, 'at', n.answered_at, 'outcome', n.outcome,
                           'trace', n.trace);
end $$;

-- Leases up to `most` due runs, with their histories. A run whose lease lapsed twice with no progress
-- may be what kills its workers, so a worker takes such runs one at a time, to blame the right one.
--
-- The commit need not be durable: a lease lost in a crash fences its holder like any other.
create or replace function waitrow.lease_runs(
  types jsonb, busy jsonb, most int, suspect_allowed boolean, release text default null
) returns json language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  now timestamptz := waitrow.clock();
  due record;
  r waitrow.runs;
  leased json[] := '{}';
  bytes bigint := 0;
begin
  perform waitrow.admit(release);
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
      'created_at', r.created_at, 'turns', r.turns, 'takeovers', r.takeovers, 'trace', r.trace,
      'started_by', r.started_by,
      'history', array(select waitrow.render_entry(n, r.namespace) from waitrow.entries n where run = r.number)));
    bytes := bytes + octet_length(leased[cardinality(leased)]::text);
    exit when bytes > waitrow.max_bytes();  -- Large histories must not add up to more than one answer can hold.
  end loop;
  return to_json(leased);
end $$;

-- Extends the leases given as {number: lease}, and returns those that were lost.
create or replace function waitrow.renew_leases(leases jsonb) returns json language sql as $$
  with held as (select key::bigint as number, value::uuid as lease from jsonb_each_text(leases)),
  renewed as (
    update waitrow.runs set run_at = waitrow.lease_end() where number in (
      select number from waitrow.runs join held using (number, lease) for no key update of runs skip locked))
  select to_json(array(
    select lease from held
    where not exists (select from waitrow.runs r where r.number = held.number and r.lease = held.lease)))
$$;

-- Carries out one new entry. Returns its outcome if that is known at once, and payloads still unchecked.
-- After a retry, a run may ask again for a row or child that it already has, and then takes it back.
create or replace function waitrow.carry_out(
  r waitrow.runs, c waitrow.command, entry text, request json, out outcome json, out unchecked jsonb
) language plpgsql as $$
declare
  kind text := split_part(entry, ':', 1);
  name text := substr(entry, length(kind) + 2);
  a waitrow.answer;
  e waitrow.state;
  child waitrow.runs;
begin
  if kind = 'wait' then
    a := waitrow.create_row(c, request, r);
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
      perform waitrow.insert_run(r.namespace, name, request ->> 'type', request -> 'input', r.number,
                                 (select trace from waitrow.entries where run = r.number and key = entry));
    end if;
    select * into child from waitrow.runs where id = name and namespace = r.namespace and parent = r.number;
    if kind = 'join' and child.dormant then
      update waitrow.runs set dormant = false, run_at = waitrow.clock() where number = child.number and dormant;
    end if;
    outcome := case
      when child.number is null then json_build_object(
        'error', format('The workflow id %s is taken.', to_json(name)), 'type', 'already-exists')
      when kind = 'child' then '{}'
      when child.status not in ('queued', 'running', 'waiting') then waitrow.ending(child) end;
  elsif kind = 'step' then
    outcome := request;  -- The worker has already carried it out.
  end if;
end $$;

-- Commits a run's new entries with their rows, timers and children, then ends it, parks it, or
-- returns the answers that it has yet to see. Sending one twice does no harm.
create or replace function waitrow.on_checkpoint(c waitrow.command, run_id text, detail json)
returns waitrow.answer language plpgsql as $$
declare
  d record;
  r waitrow.runs;
  n record;
  done record;
  e waitrow.state;
  next_due timestamptz;
  a waitrow.answer := waitrow.answer('updated', true);
begin
  select * into d from json_to_record(detail) d (
    seen int, entries json, cancels text[], has_sleeps boolean, release boolean, then_ text,
    result json, error text, cause text);
  if d.cancels is not null or d.then_ = 'completed' then
    r.id := run_id;
    r.number := c.run;
    perform waitrow.lock_waits(r);
  end if;
  select * into r from waitrow.runs where number = c.run and lease = c.lease for no key update;
  if not found then
    return waitrow.refusal('not-found', 'The lease was lost.');
  end if;

  for n in
    select * from json_to_recordset(d.entries)
      n (key text, shape text, asked int, trace text, request json, seconds float8)
  loop
    insert into waitrow.entries (run, key, shape, asked, trace, due_at, outcome)
    values (r.number, n.key, n.shape, n.asked, n.trace, waitrow.clock() + waitrow.seconds(n.seconds),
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
      perform waitrow.on_cancel(e, c);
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
