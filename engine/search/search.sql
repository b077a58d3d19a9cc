-- Pages of the rows that a filter matches. A page is merged from streams, each of which an index has in order.
--
-- `ordering` has the sort `keys`, whether each is `descending`, and the values to start `after`. Only those column
-- names, which the engine takes from an enum, and quoted values are put into a statement's text.

-- What a row with no such time is sorted as, which puts it last.
create or replace function waitrow.no_time(down boolean) returns text language sql immutable as $$
  select case when down then '-infinity' else 'infinity' end
$$;

-- The query for the next `$2` rows of the filter `$1` that meet `condition`. `known` has simpler SQL for some keys:
-- a string for what an index holds, or a list of one for what is the same throughout. Null is for no such time.
create or replace function waitrow.stream(ordering jsonb, condition text, known jsonb) returns text
language plpgsql immutable as $$
declare
  key text;
  down boolean;
  type text;
  sign text;
  last_sign text;
  columns text[];
  places text[];
  sorted text[];
  beyond text;
  is_run boolean := true;  -- While keys vary and go one way, a row comparison lets an index start at the place.
begin
  for n in reverse jsonb_array_length(ordering -> 'keys') - 1 .. 0 loop
    key := ordering -> 'keys' ->> n;
    down := ordering -> 'descending' -> n;
    type := case key when 'id' then 'uuid' when 'priority' then 'int' else 'timestamptz' end;
    sign := case when down then '<' else '>' end;
    columns := array_prepend(case
      when known -> key = 'null' then format('%L::%s', waitrow.no_time(down), type)
      when known ? key then coalesce(known -> key ->> 0, known ->> key)
      when key = 'expires_at' then format('coalesce(least(deadline, idle_until), %L)', waitrow.no_time(down))
      else quote_ident(key) end, columns);
    places := array_prepend(format('%L::%s', coalesce(ordering -> 'after' ->> n, waitrow.no_time(down)), type), places);
    sorted := array_prepend(n + 1 || case when down then ' desc' else '' end, sorted);
    is_run := is_run and sign = coalesce(last_sign, sign) and coalesce(jsonb_typeof(known -> key), 'string') = 'string';
    last_sign := sign;
    beyond := case
      when is_run then format('(%s) %s (%s)', array_to_string(columns, ', '), sign, array_to_string(places, ', '))
      else format('%1$s %2$s= %3$s and (%1$s %2$s %3$s or %4$s)', columns[1], sign, places[1], beyond) end;
  end loop;
  return format('(select %s from waitrow.matching($1) where %s and %s order by %s limit $2)',
                array_to_string(columns, ', '), condition, case when ordering -> 'after' = 'null' then 'true' else beyond end,
                array_to_string(sorted, ', '));
end $$;

-- The query for one status's rows. `timed` chooses between the rows that expire and the rest, when that leads.
create or replace function waitrow.streams(ordering jsonb, condition text, known jsonb, timed boolean) returns text
language plpgsql immutable as $$
declare
  fixed constant text := '(case when idle_timeout is null then deadline end)';  -- As `escalations_expiry` has it.
  expires constant text := ' and (deadline is not null or idle_timeout is not null) and ';
  level int;
begin
  if timed then
    -- An add moves an idle deadline, so no index may hold that.
    return waitrow.stream(ordering, condition || expires || fixed || ' is not null',
                          known || jsonb_build_object('expires_at', fixed))
      || ' union all ' || waitrow.stream(
        ordering, condition || expires || fixed || ' is null and least(deadline, idle_until) is not null', known);
  elsif not timed then
    return waitrow.stream(ordering, condition || ' and deadline is null and idle_until is null',
                          known || '{"expires_at": null}');
  elsif ordering -> 'keys' = '["priority", "created_at", "id"]'
        and ordering -> 'descending' -> 0 <> ordering -> 'descending' -> 1 then
    -- No index goes two ways, so each priority that the page reaches is a stream.
    level := ordering -> 'after' ->> 0;
    return format(
      '(select s.* from (select distinct priority from (select priority from waitrow.matching($1) where %s and %s '
      'order by 1 %s limit $2) reached) levels (level), lateral %s s)',
      condition, coalesce('priority ' || case when (ordering -> 'descending' -> 0)::boolean then '< ' else '> ' end || level, 'true'),
      case when (ordering -> 'descending' -> 0)::boolean then 'desc' end,
      waitrow.stream(ordering || '{"after": null}', condition || ' and priority = level', known))
      || case when level is null then '' else ' union all ' || waitrow.stream(
        ordering, condition || ' and priority = ' || level,
        known || jsonb_build_object('priority', array[format('%L::int', level)])) end;
  end if;
  return waitrow.stream(ordering, condition, known);
end $$;

-- Planned for the values at hand, which is what keeps skewed data fast.
create or replace function waitrow.merged_ids(f waitrow.filter, ordering jsonb, most int, timed boolean)
returns uuid[] language plpgsql stable set plan_cache_mode = auto set enable_seqscan = on as $$
declare
  past waitrow.status[] := array(select status from unnest(enum_range(null::waitrow.status)) status
                                 where status <> 'pending' and (status = any(f.statuses)) is not false);
  queries text[];
  ids uuid[];
begin
  if ('pending' = any(f.statuses)) is not false and f.settled_after is null then
    queries := array[waitrow.streams(ordering, 'status = ''pending''', '{"settled_at": null}', timed)];
  end if;
  if past <> '{}' and f.available is not true and f.expires_within is null then
    queries := queries || case
      when ordering -> 'keys' ->> 0 = 'settled_at' then waitrow.stream(ordering, 'settled_at is not null', '{}')
      else format('(select s.* from unnest($3) past, lateral (%s) s)',
                  waitrow.streams(ordering, 'status = past and status <> ''pending''', '{}', timed)) end;
  end if;
  if queries is null then
    return '{}';
  end if;
  execute (select format('select array(select id from (%s) streams (%s) order by %s limit $2)',
                         array_to_string(queries, ' union all '), string_agg(quote_ident(key), ', ' order by n),
                         string_agg(quote_ident(key) || case when down::boolean then ' desc' else '' end, ', ' order by n))
           from rows from (jsonb_array_elements_text(ordering -> 'keys'), jsonb_array_elements(ordering -> 'descending'))
                with ordinality keys (key, down, n))
  into ids using f, most, past;
  return ids;
end $$;

-- The head of the queues of `f.roles`. The queue index is right for it whatever the data, so it is planned only once.
create or replace function waitrow.queue_ids(f waitrow.filter, after jsonb, most int, to_claim boolean default false)
returns uuid[] language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_sort = off
set jit = off as $$
declare
  roles text[] := f.roles;
  space text := f.namespace;
  place_priority int := coalesce((after ->> 0)::int, -2147483648);
  place_time timestamptz := coalesce(after ->> 1, '-infinity');
  place_id uuid := coalesce(after ->> 2, '00000000-0000-0000-0000-000000000000');
begin
  return array(
    select id from (select distinct unnest(roles)) queues (queue), lateral (
      -- With the role in the order, and not a constant, no other index can supply it.
      select id, priority, created_at from waitrow.escalations e
      where role = any(array[queue]) and namespace = space and status = 'pending'
        and (priority, created_at, id) > (place_priority, place_time, place_id)
        and case when to_claim then waitrow.is_claimable(e, f) else f.available is null or waitrow.is_work(e, f) end
      order by role, priority, created_at, id limit most) heads
    order by priority, created_at, id limit most);
end $$;

create or replace function waitrow.search_ids(who jsonb, given jsonb, ordering jsonb, most int)
returns uuid[] language plpgsql stable as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
  ids uuid[];
begin
  if waitrow.is_queue(f, given) and ordering - 'after' = '{"keys": ["priority", "created_at", "id"], "descending": [false, false, false]}' then
    return waitrow.queue_ids(f, ordering -> 'after', most);
  elsif ordering -> 'keys' ->> 0 <> 'expires_at' then
    return waitrow.merged_ids(f, ordering, most, null);
  end if;
  ids := waitrow.merged_ids(f, ordering, most, true);
  return case when cardinality(ids) = most or f.expires_within is not null then ids
              else ids || waitrow.merged_ids(f, ordering, most - cardinality(ids), false) end;
end $$;

create or replace function waitrow.search(who jsonb, given jsonb, ordering jsonb, most int)
returns setof waitrow.escalations language sql stable as $$
  select e.* from unnest(waitrow.search_ids(who, given, ordering, most)) found (id),
                  lateral (select * from waitrow.escalations where id = found.id offset 0) e
$$;

create or replace function waitrow.count_rows(who jsonb, given jsonb) returns bigint
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return (select count(*) from waitrow.matching(f));
end $$;
