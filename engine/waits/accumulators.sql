-- Adding to one accumulator and taking from it.

create or replace function waitrow.unless_addable(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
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

create or replace function waitrow.without(e waitrow.state, item_key text) returns waitrow.state
language plpgsql as $$
declare
  freed int;
  lost json;
begin
  delete from waitrow.items where key = item_key and escalation_id = e.id returning size, payload into freed, lost;
  if found then
    e.displaced := coalesce(lost, 'null');
    e.count := e.count - 1;
    e.bytes := e.bytes - freed;
  end if;
  return e;
end $$;

create or replace function waitrow.with_item(e waitrow.state, c waitrow.command) returns waitrow.state
language plpgsql as $$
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

-- The change of an add whose guards have passed.
create or replace function waitrow.put(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  e := waitrow.with_item(e, c);
  if e.count = e.max and e.resolve_at_max then
    return waitrow.settle(e, c, 'completed', 'count');
  end if;
  return waitrow.save(e, c, 'accepted');
end $$;

create or replace function waitrow.on_add(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(
    waitrow.unless_addable(e, c),
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'item_schema', c.payload),
    waitrow.put(e, c));
end $$;

create or replace function waitrow.unless_removable(e waitrow.state, item_key text) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(
    waitrow.unless_accumulator(e),
    waitrow.unless_pending(e),
    case when not exists (select from waitrow.items where key = item_key and escalation_id = e.id)
         then waitrow.refusal('item-absent', format('The row does not hold %s.', to_json(item_key)), e) end);
end $$;

-- The change of a removal whose guards have passed.
create or replace function waitrow.take(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  c.verb := 'remove';
  return waitrow.save(waitrow.without(e, c.item_key), c, 'removed');
end $$;
