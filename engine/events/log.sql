-- The event log. Positions are given after commit, by one publisher at a time, so the log has no
-- holes for a slow transaction to fill in later, and a position is a safe place to resume from.

-- The stamp tells this log's event from the one that a restored database has at the same position.
create or replace function waitrow.cursor(place bigint, at timestamptz) returns text language sql stable as $$
  select place || '-' || to_hex((extract(epoch from at) * 1000000)::bigint)
$$;

-- The transactions that `publisher` has yet to see. Looking only there skips the outbox's dead rows,
-- which pile up while a long transaction holds back vacuum. Ids mean nothing on another server.
create or replace function waitrow.unseen(out since xid8, out open xid8[], out number bigint)
language plpgsql stable set enable_seqscan = off as $$
begin
  select coalesce(pg_snapshot_xmax(seen), '0'), array(select pg_snapshot_xip(seen)), latest into since, open, number
  from (select case when server_started = pg_postmaster_start_time() then snapshot end, p.number
        from waitrow.publisher p order by p.number desc limit 1) p (seen, latest);
end $$;

-- Moves committed events from the outbox to the log, and returns the cursor of its end.
-- A row's events get their outbox ids under its lock, so that order is their version order.
create or replace function waitrow.publish() returns json
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  todo record := waitrow.unseen();
  logged bigint;
  ending bigint;
begin
  if waitrow.outbox_has(todo.since, todo.open) then
    perform pg_advisory_xact_lock(hashtext('waitrow publisher'), 0);
    todo := waitrow.unseen();
    logged := (select max(position) from waitrow.events);
    update waitrow.publisher
    set snapshot = waitrow.drain_outbox(todo.since, todo.open), server_started = pg_postmaster_start_time(),
        number = number + 1
    where number = todo.number;
    perform waitrow.queue_a_few();
    ending := (select max(position) from waitrow.events);
    if ending / 500 > logged / 500 then
      perform waitrow.digest_log((ending - logged + 2000)::int);
    end if;
  end if;
  return (select to_json(waitrow.cursor(position, at)) from waitrow.events order by position desc limit 1);
end $$;

create or replace function waitrow.outbox_has(since xid8, open xid8[]) returns boolean
language plpgsql set enable_seqscan = off as $$
begin
  -- Apart, since with `or` the planner would rather read the whole index.
  return exists (select from waitrow.outbox where txid >= since)
      or exists (select from waitrow.outbox where txid = any(open));
end $$;

create or replace function waitrow.drain_outbox(since xid8, open xid8[]) returns pg_snapshot
language plpgsql set enable_seqscan = off as $$
declare
  seen pg_snapshot;
begin
  with moved as (delete from waitrow.outbox where txid >= since or txid = any(open) returning *),
  logged as (
    insert into waitrow.events (position, at, escalation_id, version, count, remaining, reciprocal_id,
                                namespace, kind, change, role, previous_role, actor, item_key, changes)
    select (select max(position) from waitrow.events) + row_number() over (order by id),
           at, escalation_id, version, count, remaining, reciprocal_id,
           namespace, kind, change, role, previous_role, actor, item_key, changes
    from moved
    returning position, escalation_id, namespace,
              -- A row that had no role has no previous one. A new role is always the first of the changes.
              previous_role is not null or starts_with(changes::text, '[{"field" : "role"') as is_hand_over
  ),
  handed as (
    insert into waitrow.moves (position, escalation_id, namespace)
    select position, escalation_id, namespace from logged where is_hand_over
  )
  select pg_current_snapshot() into seen;
  return seen;
end $$;

-- How far one read of the log may go from `place`, or null for any distance. An event can carry whole
-- payloads, so a read takes only a few such.
create or replace function waitrow.read_limit(place bigint) returns bigint language sql stable as $$
  select position from waitrow.events where position > place and octet_length(changes::text) > 16384
  order by position offset 7 limit 1
$$;
