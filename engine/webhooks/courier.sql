-- A delivery's life. It is queued as due. When its turn comes it is leased, or else parked behind an earlier
-- one of its row, whose end makes it due again. Parking and ending take turns, by a lock for each webhook.

create or replace function waitrow.next_delivery(of_webhook uuid, row_id uuid) returns uuid
language plpgsql stable as $$
begin
  return (select id from waitrow.deliveries
          where webhook = of_webhook and escalation_id = row_id and status = 'pending'
          order by webhook, escalation_id, position limit 1);
end $$;

create or replace function waitrow.unpark(of_webhook uuid, row_id uuid) returns void language plpgsql as $$
declare
  next uuid := waitrow.next_delivery(of_webhook, row_id);
begin
  update waitrow.deliveries set due_at = waitrow.clock() where id = next and due_at is null;
end $$;

-- An endpoint that hangs takes few attempts a day, so its backlog would grow for ever if each needed one.
create or replace function waitrow.give_up_unsent(d waitrow.deliveries, queued_before timestamptz) returns void
language plpgsql as $$
begin
  update waitrow.deliveries
  set status = 'failed', lease = null, due_at = null, kept_until = waitrow.clock() + interval '720 hours',
      last_error = coalesce(last_error, 'Its turn never came, since the endpoint failed for 5 days.')
  where webhook = d.webhook and escalation_id = d.escalation_id and status = 'pending'
    and (id = d.id or lease is null and queued_at < queued_before);
  perform waitrow.unpark(d.webhook, d.escalation_id);
end $$;

create or replace function waitrow.signing_secrets(w waitrow.webhooks) returns text[] language sql as $$
  select w.secret || case when w.changed_secret_at > waitrow.clock() - interval '24 hours' then w.former_secrets end
$$;

-- Leases up to `most` for each webhook, less those that the caller is `busy` with.
-- Returns whether there are webhooks at all, whether to call again at once, and what was leased.
create or replace function waitrow.take_deliveries(busy jsonb, most int) returns json
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set jit = off as $$
declare
  now timestamptz;
  long_ago timestamptz;
  queued bigint := waitrow.queued_to();
  w waitrow.webhooks;
  d waitrow.deliveries;
  room int;
  passed int;
  more boolean;
  taken json[] := '{}';
begin
  if not exists (select from waitrow.webhooks) then
    return json_build_array(false, false, taken);
  end if;
  more := waitrow.queue_deliveries(1000)::text::bigint > queued;
  now := waitrow.clock();
  long_ago := now - interval '120 hours';
  for w in
    select * from waitrow.webhooks h
    where name is not null and (select min(due_at) from waitrow.deliveries where webhook = h.id) <= now
  loop
    room := most - coalesce((busy ->> w.id::text)::int, 0);
    passed := 0;
    continue when room <= 0 or not pg_try_advisory_xact_lock(hashtext('waitrow webhook'), hashtext(w.id::text));
    for d in
      select * from waitrow.deliveries where webhook = w.id and due_at <= now
      order by due_at, position for no key update skip locked
    loop
      if w.failing_since < long_ago and d.due_at < long_ago then
        perform waitrow.give_up_unsent(d, long_ago);
        passed := passed + 1;
      elsif d.id = waitrow.next_delivery(w.id, d.escalation_id) then
        update waitrow.deliveries set lease = gen_random_uuid(), due_at = now + interval '30 seconds'
        where id = d.id returning lease into d.lease;
        taken := taken || json_build_object(
          'id', d.id, 'lease', d.lease, 'webhook', w.id, 'url', w.url, 'event', d.event,
          'secrets', waitrow.signing_secrets(w));
        room := room - 1;
      else
        update waitrow.deliveries set lease = null, due_at = null where id = d.id;
        passed := passed + 1;
      end if;
      exit when room = 0 or passed = 200;
    end loop;
    more := more or passed = 200;
  end loop;
  return json_build_array(exists (select from waitrow.webhooks where name is not null), more, taken);
end $$;

-- 1, 3, 9, 27 seconds and so on up to 6 hours, spread so that a recovering endpoint is not met by a crowd.
create or replace function waitrow.back_off(attempts int, asked float8) returns interval language sql as $$
  select waitrow.seconds(least(21600, greatest(3 ^ least(attempts - 1, 10), asked)) * (1 + random() / 10))
$$;

create or replace function waitrow.record_attempts(attempts jsonb) returns json
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  now timestamptz := waitrow.clock();
  a record;
  d waitrow.deliveries;
begin
  for a in
    select * from jsonb_to_recordset(record_attempts.attempts)
      given (id uuid, lease uuid, webhook text, delivered boolean, error text, retry_after float8)
    order by hashtext(webhook)
  loop
    perform pg_advisory_xact_lock(hashtext('waitrow webhook'), hashtext(a.webhook));
    select * into d from waitrow.deliveries where id = a.id and lease = a.lease;
    continue when not found;
    if not a.delivered and a.error is null then
      update waitrow.deliveries set lease = null, due_at = now where id = d.id;
      continue;
    end if;
    d.status := case when a.delivered then 'delivered'
                     when d.queued_at < now - interval '120 hours' then 'failed' else 'pending' end;
    update waitrow.deliveries
    set status = d.status, attempts = d.attempts + 1, attempted_at = now, last_error = a.error, lease = null,
        due_at = case when d.status = 'pending' then now + waitrow.back_off(d.attempts + 1, a.retry_after) end,
        kept_until = now + case d.status when 'delivered' then interval '168 hours'
                                         when 'failed' then interval '720 hours' end
    where id = d.id;
    if d.status <> 'pending' then
      perform waitrow.unpark(d.webhook, d.escalation_id);
    end if;
    update waitrow.webhooks set failing_since = case when not a.delivered then now end
    where id = (select id from waitrow.webhooks where id = d.webhook and a.delivered = (failing_since is not null)
                for no key update skip locked);
  end loop;
  return null;
end $$;

-- Deletes a small batch of old deliveries, and of deleted webhooks'. Returns how many.
create or replace function waitrow.prune_deliveries() returns json
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  now timestamptz := waitrow.clock();
  pruned int;
begin
  delete from waitrow.deliveries where id = any(
    array(select id from waitrow.deliveries where kept_until <= now order by kept_until limit 1000
          for update skip locked)
    || array(select d.id from waitrow.webhooks w join waitrow.deliveries d on d.webhook = w.id
             where w.name is null limit 1000 for update of d skip locked));
  get diagnostics pruned = row_count;
  -- An hour on, no publisher can still be queueing for it.
  delete from waitrow.webhooks w
  where name is null and changed_secret_at < now - interval '1 hour'
    and not exists (select from waitrow.deliveries where webhook = w.id);
  return to_json(pruned);
end $$;
