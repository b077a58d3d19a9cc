-- Creating a row, complete from its first moment: facets, items, timer and early writes.

drop type if exists waitrow.declaration cascade;

create type waitrow.declaration as (
  signal_key text, role text, type text, subtype text, priority int, description text, entity text,
  workflow_type text, metadata jsonb, envelope json, schema_version int, lookups jsonb, timeout float8,
  assignee text, duration_minutes int, batch text[], filled json, partial_on_timeout boolean,
  wake_on_flag boolean, accumulate jsonb,
  deadline timestamptz, owner text, exclude text[], remind_before float8[], quorum jsonb
);

create or replace function waitrow.unless_declarable(c waitrow.command, d waitrow.declaration, e waitrow.state)
returns waitrow.answer language plpgsql as $$
declare
  missing text;
  item record;
  a waitrow.answer;
  unchecked jsonb := '[]';
  bytes bigint := 0;
begin
  if d.schema_version is not null then
    perform from waitrow.forms where namespace = c.namespace and role = d.role and version = d.schema_version;
    if not found then
      return waitrow.invalid(
        'schemaVersion', format('the role %s has no form version %s', to_json(d.role), d.schema_version));
    end if;
  end if;
  if d.lookups is not null then
    select name into missing from waitrow.looked_up(c.namespace, d.lookups) where data is null;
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
    a := waitrow.unless_valid(e, c, 'schema', item.payload, array['filled', item.item_key], d.envelope, d.lookups);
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

-- `waiter` is the run that will wait on the row, if any.
create or replace function waitrow.create_row(c waitrow.command, declaration json, waiter waitrow.runs)
returns waitrow.answer language plpgsql as $$
declare
  d waitrow.declaration := json_populate_record(null::waitrow.declaration, declaration);
  now timestamptz := waitrow.clock();
  e waitrow.state;
  a waitrow.answer;
  item record;
  unchecked jsonb;
  locked text;  -- Assigning is cheaper than `perform`.
  known boolean := waitrow.refuse_unknown(declaration, waitrow.fields_of('waitrow.declaration'))
    and (d.accumulate is null
         or waitrow.only_keys(d.accumulate, '{max,resolve_at_max,unique,idle_timeout,limits,exclusive,key_format}'));
begin
  if not waitrow.allows(c.writes, d.role) then
    return waitrow.refusal('forbidden', format('You may not create rows for the role %s.', to_json(d.role)));
  elsif c.writes is not null and d.lookups <> '[]' then
    return waitrow.refusal('forbidden', 'Only admins may declare lookups.');
  elsif c.writes is not null then
    a := waitrow.unless_own_work(c, d);
    if a.outcome is not null then
      return a;
    end if;
  end if;
  if d.signal_key is not null then
    locked := waitrow.lock_signal(c.namespace, d.signal_key, false);
    select * into e from waitrow.state where signal_key = d.signal_key and (namespace = c.namespace) is true;
    if not found and waitrow.has_old_keys() then
      select * into e from waitrow.state where id = (select waitrow.old_signal(c.namespace, d.signal_key));
    end if;
    if found then
      return waitrow.refusal('already-exists', format('The signal key %s is taken.', to_json(d.signal_key)),
                             case when waitrow.sees(c, e.namespace, e.role, e.owner) then e end);
    end if;
  end if;

  e.namespace := c.namespace;
  e.role := d.role;
  e.schema_version := d.schema_version;
  if num_nonnulls(d.schema_version, d.lookups, d.filled) > 0 then
    a := waitrow.unless_declarable(c, d, e);
    if a.outcome is not null then
      return a;
    end if;
  end if;

  e.id := gen_random_uuid();
  e.kind := case when d.batch is not null then 'batch'
                 when d.accumulate is not null then 'accumulator'
                 when d.quorum is not null then 'quorum' else 'single' end;
  e.count := case when e.kind <> 'single' then 0 end;
  e.max := coalesce(cardinality(d.batch), (d.accumulate ->> 'max')::int, (d.quorum ->> 'approvals')::int);
  e.arrivals := 0;
  e.bytes := 0;
  e.workflow_id := waiter.id;
  e.deadline := coalesce(d.deadline, now + waitrow.seconds(d.timeout));
  e.claimed_until := now + waitrow.seconds(d.duration_minutes * 60.0);
  if d.batch is not null then
    insert into waitrow.items (escalation_id, key, slot)
    select e.id, key, slot from unnest(d.batch) with ordinality declared (key, slot);
    for item in
      select * from json_to_recordset(d.filled) f (item_key text, payload json, at timestamptz, actor text)
    loop
      e := waitrow.fill_slot(e, item.item_key, item.payload, item.at,
                             coalesce(item.actor, case when c.writes is not null then c.actor end));
    end loop;
  end if;

  with created as (
    insert into waitrow.escalations (
      id, namespace, signal_key, kind, version, role, priority, schema_version, run, workflow_id,
      count, max, arrivals, bytes, resolve_at_max, replaces, partial_on_timeout, wake_on_flag, idle_timeout,
      assigned_to, claimed_until, deadline, look_at, created_at, updated_at,
      type, subtype, description, entity, workflow_type, metadata, envelope, lookups,
      owner, excluded, quorum, reminders, reminded
    ) values (
      e.id, c.namespace, d.signal_key, e.kind, 1, d.role, coalesce(d.priority, 5), d.schema_version,
      waiter.number, waiter.id, e.count, e.max, e.arrivals, e.bytes,
      (d.accumulate ->> 'resolve_at_max')::boolean is not false, (d.accumulate ->> 'unique')::boolean is false,
      d.partial_on_timeout is true, d.wake_on_flag is true, waitrow.seconds((d.accumulate ->> 'idle_timeout')::float8),
      d.assignee, e.claimed_until, e.deadline,
      least(e.deadline, e.claimed_until, e.deadline - waitrow.seconds(d.remind_before[1])), now, now,
      d.type, d.subtype, d.description, d.entity, coalesce(d.workflow_type, waiter.type),
      coalesce(d.metadata, '{}') || jsonb_strip_nulls(jsonb_build_object('schema_version', d.schema_version)),
      coalesce(d.envelope, '{}'), nullif(d.lookups, '[]'),
      d.owner, nullif(d.exclude, '{}'), d.quorum, d.remind_before, case when d.remind_before is not null then 0 end
    ) on conflict (signal_key, namespace) where signal_key is not null do nothing returning id
  )
  insert into waitrow.outbox (at, escalation_id, version, count, remaining, namespace, kind, role, actor)
  select now, id, 1, e.count, e.max - e.count, c.namespace, 'created', d.role, c.actor from created;
  if not found then
    -- A rival took the key after the check above. Going round again finds its row.
    delete from waitrow.items where escalation_id = e.id and slot is not null;
    return waitrow.create_row(c, declaration, waiter);
  end if;

  if d.accumulate ?| '{limits,exclusive,key_format}' then
    perform waitrow.set_rules(e.id, d.accumulate);
  end if;
  if d.deadline <= now then
    perform waitrow.expire(s) from waitrow.state s where id = e.id;
  end if;
  if exists (select from waitrow.held where signal_key = d.signal_key) then
    unchecked := waitrow.apply_held(c, d.signal_key);
    select * into e from waitrow.state where id = e.id;  -- The answer counts what was held for the row.
  end if;
  a := waitrow.answer('created', true, null, e);
  a.unchecked := unchecked;
  return a;
end $$;

create or replace function waitrow.on_create(c waitrow.command, declaration json) returns waitrow.answer
language sql as $$
  select waitrow.create_row(c, declaration, null)
$$;
