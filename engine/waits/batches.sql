-- Filling and flagging the declared keys of a batch.

create or replace function waitrow.unless_open(e waitrow.state, item_key text) returns waitrow.answer
language plpgsql as $$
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

create or replace function waitrow.fill_slot(e waitrow.state, item_key text, value json, stamp timestamptz, who text)
returns waitrow.state language plpgsql as $$
begin
  e.count := e.count + 1;
  e.arrivals := e.arrivals + 1;
  e.bytes := e.bytes + waitrow.entry_size(item_key, value, who);
  update waitrow.items
  set position = e.arrivals, size = waitrow.entry_size(item_key, value, who), payload = value, at = stamp, actor = who
  where key = item_key and escalation_id = e.id;
  return e;
end $$;

create or replace function waitrow.on_fill(e waitrow.state, c waitrow.command, assert_claim boolean)
returns waitrow.answer language plpgsql as $$
declare
  a waitrow.answer := coalesce(
    waitrow.unless_open(e, c.item_key),
    waitrow.unless_fits(e, waitrow.entry_size(c.item_key, c.payload, c.actor)),
    case when assert_claim then waitrow.unless_unclaimed(e, c, true) end,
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

create or replace function waitrow.on_flag(e waitrow.state, c waitrow.command, label text) returns waitrow.answer
language plpgsql as $$
declare
  needed int := waitrow.entry_size(c.item_key || label, c.payload, c.actor);
  growth int := needed - coalesce((select size from waitrow.flags where escalation_id = e.id and key = c.item_key), 0);
  a waitrow.answer := coalesce(waitrow.unless_open(e, c.item_key), waitrow.unless_fits(e, growth));
  earlier text;
begin
  if a.outcome is not null then
    return a;
  end if;
  delete from waitrow.flags where escalation_id = e.id and key = c.item_key returning flags.label into earlier;
  e.changes := array[waitrow.change('flags.' || c.item_key, earlier, label)];
  insert into waitrow.flags (escalation_id, key, size, at, label, actor, payload)
  values (e.id, c.item_key, needed, waitrow.clock(), label, c.actor, c.payload);
  e.bytes := e.bytes + growth;
  if e.wake_on_flag then
    return waitrow.settle(e, c, 'completed', 'flag');
  end if;
  return waitrow.save(e, c, 'flagged');
end $$;
