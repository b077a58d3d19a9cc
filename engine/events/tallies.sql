-- What is worked out from the log in batches, behind the publisher: its counts, and each event's `moved_to`.
-- Readers make up for what is still to do. Whoever changes the tallies holds the lock 'waitrow prune'.

drop type if exists waitrow.counted cascade;

create type waitrow.counted as (
  namespace text, at timestamptz, role text, holder text, actor text, kind text, change text, n int
);

-- Coarsest first, and each a multiple of the next.
create or replace function waitrow.grains(by_actor boolean) returns int[] language sql immutable as $$
  select case when by_actor then '{3600}' else '{3600,300,60}' end::int[]
$$;

create or replace function waitrow.is_counted(kind text, change text) returns boolean language sql immutable as $$
  select kind in ('created', 'resolved', 'expired', 'cancelled') or change in ('added', 'removed')
$$;

create or replace function waitrow.counts(kind text, change text, n int)
returns table (created int, added int, removed int, resolved int, expired int, cancelled int)
language sql immutable as $$
  select case kind when 'created' then n else 0 end, case change when 'added' then n else 0 end,
         case change when 'removed' then n else 0 end, case kind when 'resolved' then n else 0 end,
         case kind when 'expired' then n else 0 end, case kind when 'cancelled' then n else 0 end
$$;

create or replace function waitrow.tally(events waitrow.counted[]) returns void
language plpgsql strict set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  emptied tid[];
begin
  with changed as (
    insert into waitrow.tallies as t
    select date_bin(waitrow.seconds(grain), at, 'epoch'), hashtextextended(row(role, holder, whose)::text, 0), grain,
           sum(created), sum(added), sum(removed), sum(resolved), sum(expired), sum(cancelled),
           by_actor, namespace, role, holder, whose
    from (select namespace, date_bin('1 minute', at, 'epoch') as at, role, holder, actor, kind, change, sum(n)::int as n
          from unnest(events) where waitrow.is_counted(kind, change) group by 1, 2, 3, 4, 5, 6, 7) minutes,
         waitrow.counts(kind, change, n), lateral (values (false, null), (true, actor)) ways (by_actor, whose),
         unnest(waitrow.grains(by_actor)) grain
    group by 1, grain, by_actor, namespace, role, holder, whose
    order by namespace, by_actor, grain, 1  -- What is read together then lies together.
    on conflict (namespace, by_actor, grain, at, key) do update
    set created = t.created + excluded.created, added = t.added + excluded.added,
        removed = t.removed + excluded.removed, resolved = t.resolved + excluded.resolved,
        expired = t.expired + excluded.expired, cancelled = t.cancelled + excluded.cancelled
    returning ctid as place, greatest(created, added, removed, resolved, expired, cancelled) as most)
  select array_agg(place) into emptied from changed where most = 0;
  if emptied is not null then
    delete from waitrow.tallies where ctid = any(emptied);
  end if;
end $$;

-- Brings `moved_to` up to date on about `most` events. Returns whether it got through every hand-over.
create or replace function waitrow.follow_moves(most int) returns boolean language plpgsql as $$
declare
  counted bigint := (select position from waitrow.tallied);
  m record;
  places bigint[];
  recounted waitrow.counted[];
begin
  for m in select *, (select role from waitrow.escalations where id = escalation_id) from waitrow.moves
           order by position limit most loop
    places := array(select position from waitrow.events where escalation_id = m.escalation_id and position > m.done
                    order by escalation_id, position limit most);
    with was as materialized (
      select position, coalesce(moved_to, role) as holder from waitrow.events where position = any(places)),
    moved as (
      update waitrow.events v set moved_to = nullif(m.role, v.role) from was
      where v.position = any(places) and v.position = was.position
        and m.role is not null and was.holder is distinct from m.role
      returning v.position, namespace, at, role, holder, actor, kind, change)
    select recounted || array_agg((namespace, at, role, side.holder, actor, kind, change, n)::waitrow.counted)
    into recounted from moved, lateral (values (moved.holder, -1), (m.role, 1)) side (holder, n) where position <= counted;
    if cardinality(places) = most then
      update waitrow.moves set done = places[most] where position = m.position;
    else
      delete from waitrow.moves where position = m.position;
    end if;
    most := most - greatest(cardinality(places), 1);
    exit when most = 0;
  end loop;
  perform waitrow.tally(recounted);
  return most > 0;
end $$;

-- Takes in up to `most` events, unless another process is at it. Returns 1 if there is more to do, or else 0.
create or replace function waitrow.digest_log(most int default 5000) returns int
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  is_done boolean;
  was bigint;
  reached bigint;
  fresh waitrow.counted[];
begin
  if not pg_try_advisory_xact_lock(hashtext('waitrow prune'), 0) then
    return 0;
  end if;
  is_done := waitrow.follow_moves(most);
  was := (select position from waitrow.tallied);
  select max(position),
         array_agg((namespace, at, role, coalesce(moved_to, role), actor, kind, change, 1)::waitrow.counted)
  into reached, fresh from (select * from waitrow.events where position > was order by position limit most) next;
  if reached is not null then
    perform waitrow.tally(fresh);
    update waitrow.tallied set position = reached;
  end if;
  return (not is_done or cardinality(fresh) is not distinct from most)::int;
end $$;

create or replace function waitrow.delete_events(places bigint[]) returns void
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  uncounted waitrow.counted[];
begin
  with gone as (delete from waitrow.events where position = any(places)
                returning position, namespace, at, role, coalesce(moved_to, role) as holder, actor, kind, change)
  select array_agg((namespace, at, role, holder, actor, kind, change, -1)::waitrow.counted) into uncounted
  from gone where position between 1 and (select position from waitrow.tallied);
  perform waitrow.tally(uncounted);
end $$;

-- The rows on which a caller's rights may differ from what their events' `role` and `moved_to` say.
create or replace function waitrow.rows_apart(who jsonb) returns uuid[]
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
begin
  return case when who ? 'sees' then array(
    select escalation_id from waitrow.moves where position > 0 and namespace = who ->> 'namespace'
    union select id from waitrow.escalations
    where owner = who ->> 'actor' and (namespace = who ->> 'namespace' and who -> 'sees' ? coalesce(role, '') is false) is true)
    else '{}' end;
end $$;
