-- Which stored key a command means. The engine has tidied it, and reads it as a GS1 code when asked.

-- Asks the engine for something that only it can work out. See `readings.py`.
create or replace function waitrow.ask(part text, question text) returns waitrow.answer language plpgsql as $$
declare
  a waitrow.answer := waitrow.refusal('invalid', null);
begin
  a.unchecked := jsonb_build_array(jsonb_build_object('form', '', 'part', part, 'payload', question));
  return a;
end $$;

create or replace function waitrow.gs1_key(c waitrow.command) returns text language sql immutable as $$
  select c.verdicts -> ('gs1 ' || c.item_key) ->> 'key'
$$;

create or replace function waitrow.unless_readable(e waitrow.state, c waitrow.command, argument text default 'itemKey')
returns waitrow.answer language plpgsql as $$
declare
  reading jsonb := c.verdicts -> ('gs1 ' || c.item_key);
begin
  if e.rules ? 'key_format' and c.item_key is not null then
    if reading is null then
      return waitrow.ask('gs1', c.item_key);
    elsif reading ? 'fault' then
      return waitrow.invalid(argument, reading ->> 'fault', e);
    end if;
  end if;
  return null;
end $$;

-- 0.1.0 may have stored several spellings of a key in one row. The one that was sent comes first.
create or replace function waitrow.old_item_key(row_id uuid, tidy text, as_sent text) returns text
language plpgsql stable as $$
begin
  return coalesce((
    select key from waitrow.items
    where escalation_id = row_id and key = any(tidy || array(
      select stored from waitrow.old_keys where key = tidy and escalation_id = row_id and not is_signal))
    order by key = coalesce(as_sent, tidy) desc, key limit 1), tidy);
end $$;

create or replace function waitrow.key_in(row_id uuid, rules jsonb, c waitrow.command) returns text
language sql stable as $$
  select case when rules ? 'key_format' then coalesce(waitrow.gs1_key(c), c.item_key)
              when rules ? 'old_keys' then waitrow.old_item_key(row_id, c.item_key, c.as_sent)
              else c.item_key end
$$;

-- A blank key names only an item that 0.1.0 stored under exactly that text.
create or replace function waitrow.by_blank_key(c waitrow.command) returns waitrow.answer language plpgsql as $$
declare
  row_id uuid;
begin
  c.item_key := c.as_sent;
  row_id := waitrow.pick(c, c."by", replace(c.verb, 'move', 'remove'), c.item_key);
  if exists (select from waitrow.escalations e, waitrow.item_of(row_id, c.item_key)
             where e.id = row_id and waitrow.sees(c, e.namespace, e.role, e.owner)) then
    return waitrow.carry_out(c);
  end if;
  return waitrow.invalid('itemKey', 'must not be blank');
end $$;

-- The rows that hold the command's key in any spelling. Null if so many do that the index is no help.
create or replace function waitrow.holding(c waitrow.command) returns uuid[] language plpgsql stable as $$
declare
  ids uuid[] := array(
    select escalation_id from waitrow.items where key = any(array[c.item_key, waitrow.gs1_key(c)])
    union all select escalation_id from waitrow.old_keys where key = c.item_key and not is_signal limit 500);
begin
  return case when cardinality(ids) < 500 then ids end;
end $$;

-- Immutable, so that it is looked up once for each plan. Only the upgrade from 0.1.0 adds to the table.
create or replace function waitrow.has_old_keys() returns boolean language sql immutable as $$
  select exists (select from waitrow.old_keys)
$$;

-- The row that 0.1.0 stored under an untidy spelling of this signal key.
create or replace function waitrow.old_signal(space text, tidy text, as_sent text default null) returns uuid
language plpgsql stable as $$
begin
  return (select e.id from waitrow.old_keys k join waitrow.escalations e on e.id = k.escalation_id
          where k.key = tidy and is_signal and (e.namespace = space) is true
            and (as_sent is null or stored = as_sent)
          order by e.status, stored limit 1);
end $$;

create or replace function waitrow.signalled(space text, selector jsonb) returns uuid language plpgsql stable as $$
declare
  key text := selector ->> 'signal_key';
begin
  return coalesce(
    case when selector ? 'as_sent' then waitrow.old_signal(space, key, selector ->> 'as_sent') end,
    (select id from waitrow.escalations where signal_key = key and (namespace = space) is true),
    waitrow.old_signal(space, key));
end $$;

-- All that a key which `facets` names may be stored as. The engine gives its tidy and GS1 spellings, if they differ.
create or replace function waitrow.spelt(key text, facets jsonb) returns text[] language sql stable as $$
  select key || waitrow.texts(facets -> 'accumulate_spellings' -> key)
$$;

-- As `named_keys`, for facets with such spellings: each key is listed as it was named, so that containment holds.
create or replace function waitrow.keys_as_named(row_id uuid, kind waitrow.kind, named text[], spellings jsonb)
returns jsonb language plpgsql stable as $$
declare
  reads_codes boolean := (select rules ? 'key_format' from waitrow.escalations where id = row_id);
  present jsonb;
  open jsonb;
begin
  select coalesce(jsonb_agg(name), '[]'), coalesce(jsonb_agg(name) filter (where at is null), '[]') into present, open
  from unnest(named) name, waitrow.items
  where key = any(array[name, spellings -> name ->> case when reads_codes then 1 else 0 end]) and escalation_id = row_id;
  return jsonb_build_object('accumulate_spellings', spellings)
         || case kind when 'batch' then jsonb_build_object('batch_keys', present, 'batch_pending', open)
                      else jsonb_build_object('accumulate_keys', present) end;
end $$;

create or replace function waitrow.tidy_signal(row_id uuid, signal_key text) returns text language sql stable as $$
  select coalesce((select key from waitrow.old_keys where escalation_id = row_id and is_signal), signal_key)
$$;
