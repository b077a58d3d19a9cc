-- The event log. Positions are given after commit, by one publisher at a time, so the log has no
-- holes for a slow transaction to fill in later, and a position is a safe place to resume from.

-- The stamp tells this log's event from the one that a restored database has at the same position.
create or replace function waitrow.cursor(place bigint, at timestamptz) returns text language sql stable as $$
  select place || '-' || to_hex((extract(epoch from at) * 1000000)::bigint)
$$;

-- The transactions that `publisher` has yet to see. Looking only there skips the outbox's dead rows,
-- which pile up while a long transaction holds back vacuum. Ids mean nothing on another server.
create or replace function waitrow.unseen(out since xid8, out open xid8[]) language sql stable as $$
  select coalesce(pg_snapshot_xmax(seen), '0'), array(select pg_snapshot_xip(seen))
  from (select case when server_started = pg_postmaster_start_time() then snapshot end from waitrow.publisher) p (seen)
$$;

-- Moves committed events from the outbox to the log, and returns the cursor of its end.
-- A row's events get their outbox ids under its lock, so that order is their version order.
create or replace function waitrow.publish() returns json
language plpgsql set plan_cache_mode = force_generic_plan set jit = off as $$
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

create or replace function waitrow.outbox_has(since xid8, open xid8[]) returns boolean
language plpgsql set enable_seqscan = off as $$
begin
  return exists (select from waitrow.outbox where txid >= since or txid = any(open));
end $$;

create or replace function waitrow.drain_outbox(since xid8, open xid8[]) returns pg_snapshot
language plpgsql set enable_seqscan = off as $$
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

-- Events as the engine reads them. Rights follow the role that the row has now.
create or replace view waitrow.log as
select waitrow.cursor(v.position, v.at) as cursor, v.position, v.namespace, v.kind, v.at, v.escalation_id,
       v.version, v.role, v.previous_role, coalesce(e.role, v.role) as "current_role", v.actor, v.item_key,
       v.change is not distinct from 'removed' as removed, v.count, v.remaining, v.reciprocal_id, v.change
from waitrow.events v left join waitrow.escalations e on e.id = v.escalation_id;

-- `Interest.wants` in the engine applies this same filter to events already in memory.
create or replace function waitrow.matching_events(who jsonb, f jsonb) returns setof waitrow.log
language sql stable as $$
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

create or replace function waitrow.search_events(who jsonb, f jsonb, most int, before bigint) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
begin
  return to_json(array(select v from waitrow.matching_events(who, f) v
                       where before is null or position < before order by position desc limit most));
end $$;

create or replace function waitrow.count_events(who jsonb, f jsonb) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
begin
  return (select to_json(count(*)) from waitrow.matching_events(who, f));
end $$;

create or replace function waitrow.read_histories(who jsonb, ids jsonb, most int, after bigint) returns json
language plpgsql stable set enable_seqscan = off set jit = off as $$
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

create or replace function waitrow.activity(who jsonb, f jsonb, span float8, width float8) returns json
language plpgsql set plan_cache_mode = force_custom_plan set jit = off as $$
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

create or replace function waitrow.in_log(place bigint, cursor text) returns boolean language sql stable as $$
  select exists (select from waitrow.events where position = place and waitrow.cursor(position, at) = cursor)
$$;

-- The next events of every namespace, for a process's one reader. Null if the log has lost the cursor.
create or replace function waitrow.events_after(place bigint, cursor text, most int) returns json
language plpgsql stable set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off as $$
begin
  return case when waitrow.in_log(place, cursor) then to_json(array(
    select v from waitrow.log v where position > place order by position limit most)) end;
end $$;

-- One follower's events among the next `most` up to `until`, and the cursor that this reaches.
create or replace function waitrow.catch_up(who jsonb, f jsonb, place bigint, cursor text, until bigint, most int)
returns json language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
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

-- For each of `facets`, which of the rows `ids` contain it. Joining on one plain pair of each filter first
-- saves trying every row against thousands of filters.
create or replace function waitrow.rows_containing(ids jsonb, facets jsonb) returns json
language plpgsql stable set plan_cache_mode = force_generic_plan
set enable_seqscan = off set enable_nestloop = off set jit = off as $$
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
