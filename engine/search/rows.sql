-- Reading rows and items. `who` is the caller, and `parts` names the large fields to include.

create or replace function waitrow.batch_envelope(row_id uuid) returns json language sql stable as $$
  select json_build_object(
    'batch_items', waitrow.filled_items(row_id),
    'batch_filled_at', coalesce(json_object_agg(key, waitrow.iso(at) order by position), '{}'),
    'batch_filled_by', coalesce(json_object_agg(key, actor order by position) filter (where actor is not null), '{}'),
    'batch_flags', waitrow.flags_by_key(row_id))
  from waitrow.items where escalation_id = row_id and position is not null
$$;

create or replace function waitrow.envelope(e waitrow.escalations) returns json language plpgsql stable as $$
begin
  return case when e.kind = 'batch' then waitrow.merged(e.envelope, waitrow.batch_envelope(e.id)) else e.envelope end;
end $$;

-- The visible rows among `ids`, in that order. Parts are weighed as they are built, so that a read
-- that is too large stops early. `metadata` and `envelope` are spelt out, since passing a row copies it whole.
create or replace function waitrow.read_rows(who jsonb, ids jsonb, parts jsonb) returns json
language plpgsql stable set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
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

create or replace function waitrow.read_selected(who jsonb, selector jsonb, parts jsonb) returns json
language plpgsql stable as $$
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

create or replace function waitrow.first_candidate(f waitrow.filter) returns uuid
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
begin
  return (select id from waitrow.matching(f) where not waitrow.is_overdue(deadline, idle_until, f.now)
          order by priority, created_at limit 1);
end $$;

-- For each id, up to `most` items past the position `after`.
create or replace function waitrow.read_items(who jsonb, ids jsonb, most int, after int) returns json
language plpgsql stable set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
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

-- For SQL users. Containment on its derived keys scans; lt_items is the indexed way to find a key.
create or replace view waitrow.lt_escalations as
select id, namespace, signal_key, kind::text, status::text, version, trigger, role, type, subtype, priority,
       description, entity, workflow_type, workflow_id, waitrow.metadata(e) as metadata,
       waitrow.envelope(e)::jsonb as envelope, resolver_payload::jsonb, assigned_to, claimed_until,
       created_at, updated_at, least(deadline, idle_until) as expires_at, settled_at
from waitrow.escalations e;

create or replace view waitrow.lt_items as
select escalation_id, key as item_key, position is null as open, position, payload::jsonb, at, actor, reciprocal_id
from waitrow.items;
