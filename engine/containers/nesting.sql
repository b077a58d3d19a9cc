-- Items that stand for rows.

create or replace function waitrow.max_levels() returns int language sql immutable as $$ select 8 $$;

create or replace function waitrow.is_contained(row_id uuid) returns boolean language sql stable as $$
  select exists (select from waitrow.nestings where escalation_id = row_id)
$$;

-- A row and those around it, outermost first.
create or replace function waitrow.lineage(row_id uuid) returns uuid[] language plpgsql stable as $$
declare
  ids uuid[] := '{}';
begin
  while row_id is not null loop
    ids := row_id || ids;
    row_id := (select container_id from waitrow.nestings where escalation_id = row_id);
  end loop;
  return ids;
end $$;

create or replace function waitrow.levels(row_id uuid) returns int language plpgsql stable as $$
declare
  level uuid[] := array[row_id];
  levels int := 0;
begin
  while level <> '{}' loop
    levels := levels + 1;
    level := array(select escalation_id from waitrow.nestings where container_id = any(level));
  end loop;
  return levels;
end $$;

-- A namespace's nestings take turns, since two that each look harmless could close a loop together.
create or replace function waitrow.unless_nestable(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
declare
  around uuid[];
  holder uuid;
begin
  perform pg_advisory_xact_lock(hashtext('waitrow nesting'), hashtext(e.namespace));
  around := waitrow.lineage(e.id);
  holder := (select container_id from waitrow.nestings where escalation_id = c.contains_id);
  if c.contains_id = any(around) then
    return waitrow.refusal('cycle', 'The row would come to contain itself.', e);
  elsif holder is not null and not exists (
    select from waitrow.items
    where key = c.item_key and escalation_id = e.id and contains_id = c.contains_id  -- It replaces itself.
  ) and holder is distinct from c.leaving then
    return waitrow.placed_elsewhere(e, c, 'The row that `contains` selects', holder);
  elsif cardinality(around) + waitrow.levels(c.contains_id) > waitrow.max_levels() then
    return waitrow.invalid('contains', format('would nest rows more than %s deep', waitrow.max_levels()), e);
  end if;
  return null;
end $$;

-- The row that `contains` selects, which this lock keeps from being pruned meanwhile.
create or replace function waitrow.lock_contents(c waitrow.command, selector jsonb) returns waitrow.state
language plpgsql as $$
declare
  picked uuid := waitrow.pick(c, selector, 'contain', null);
  e waitrow.state;
begin
  select * into e from waitrow.state s where id = picked and waitrow.sees(c, s.namespace, s.role, s.owner)
  for key share;
  return e;
end $$;

create or replace function waitrow.unless_containable(e waitrow.state, c waitrow.command, contents waitrow.state)
returns waitrow.answer language sql immutable as $$
  select case
    when contents.id is null then waitrow.refusal('not-found', 'No row that you can see matches `contains`.', e)
    when not waitrow.may_write(c, contents)
      then waitrow.refusal('forbidden', 'You may see the row that `contains` selects, but not write to it.', e)
    when contents.status = 'cancelled' then waitrow.invalid('contains', 'selects a row that was cancelled', e) end
$$;
