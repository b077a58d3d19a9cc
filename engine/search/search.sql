-- Pages and aggregates over the rows that a filter matches.

-- `ordering` has the sort `keys`, whether each is `descending`, and the values to start `after`.
-- Only those column names, which the engine takes from an enum, are put into the statement's text.
create or replace function waitrow.search(who jsonb, given jsonb, ordering jsonb, most int, parts jsonb)
returns json language plpgsql stable set jit = off as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
  key text;
  down boolean;
  absent text;
  sorted text[];
  columns text[];
  places text[];
  beyond text := 'false';
  ids jsonb;
begin
  for n in reverse jsonb_array_length(ordering -> 'keys') - 1 .. 0 loop
    key := ordering -> 'keys' ->> n;
    down := ordering -> 'descending' -> n;
    absent := case when down then '-infinity' else 'infinity' end;  -- Rows with no such time come last.
    columns := array_prepend(case
      when key = 'expires_at' then format('coalesce(least(deadline, idle_until), %L)', absent)
      when key = 'settled_at' and f.settled_after is null and ('pending' <> all(f.statuses)) is not true
        then format('coalesce(settled_at, %L)', absent)
      else quote_ident(key) end, columns);
    places := array_prepend(format('coalesce($2 ->> %s, %L)::%s', n, absent,
      case key when 'id' then 'uuid' when 'priority' then 'int' else 'timestamptz' end), places);
    sorted := array_prepend(columns[1] || case when down then ' desc' else '' end, sorted);
    beyond := format('%1$s %2$s= %3$s and (%1$s %2$s %3$s or %4$s)',
                     columns[1], case when down then '<' else '>' end, places[1], beyond);
  end loop;
  if ordering -> 'after' = 'null' then
    beyond := 'true';
  elsif not ordering -> 'descending' @> to_jsonb(not down) then
    -- With one direction, a row comparison says the same and lets an index start at the place.
    beyond := format('(%s) %s (%s)', array_to_string(columns, ', '), case when down then '<' else '>' end,
                     array_to_string(places, ', '));
  end if;
  if 'settled_at' = any(columns) then
    beyond := beyond || ' and settled_at is not null';
  end if;
  execute format('select to_jsonb(array(select id from waitrow.matching($1) where %s order by %s limit $3))',
                 beyond, array_to_string(sorted, ', '))
  into ids using f, ordering -> 'after', most;
  return waitrow.read_rows(who, ids, parts);
end $$;

create or replace function waitrow.count_rows(who jsonb, given jsonb) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return (select to_json(count(*)) from waitrow.matching(f));
end $$;

create or replace function waitrow.facet_counts(who jsonb, given jsonb, key text, most int) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  -- Whole values are counted first, so that only the distinct lists are taken apart.
  return (
    select coalesce(json_agg(counted), '[]') from (
      select value, sum(rows) as count
      from (select waitrow.facet(e, key) as whole, count(*) as rows from waitrow.matching(f) e group by 1) wholes,
           lateral (select distinct value from jsonb_array_elements(
             case when jsonb_typeof(whole) = 'array' then whole else jsonb_build_array(whole) end)) elements
      where whole is not null group by value order by 2 desc, 1 limit most) counted);
end $$;

create or replace function waitrow.facet_stats(who jsonb, given jsonb, key text) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
  stats record;
begin
  select count(n), min(n), max(n), sum(n), avg(n) as average into stats
  from (select waitrow.number(waitrow.facet(e, key)) as n from waitrow.matching(f) e offset 0) numbers;
  if greatest(abs(stats.min), abs(stats.max), abs(stats.sum)) > 1e308 then
    raise 'The values of % are too large for a float.', to_json(key) using errcode = 'WR001';
  end if;
  return to_json(stats);
end $$;

create or replace function waitrow.facet_keys(who jsonb, given jsonb) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return to_json(array(select distinct jsonb_object_keys(waitrow.outline(e)) from waitrow.matching(f) e order by 1));
end $$;

-- The caller's own roles are listed even when they are empty.
create or replace function waitrow.queues(who jsonb) returns json
language plpgsql stable set plan_cache_mode = force_custom_plan set jit = off as $$
declare
  f waitrow.filter := waitrow.filter('{"statuses": ["pending"]}', who);
begin
  return (
    select coalesce(json_agg(queue order by role), '[]') from (
      select role, coalesce(pending, 0) as pending, coalesce(available, 0) as available, oldest_at
      from (select role, count(*) as pending, min(created_at) as oldest_at,
                   count(*) filter (where waitrow.is_available(e, f.actor, f.now)) as available
            from waitrow.matching(f) e where role is not null group by role) busy
      full join unnest(f.roles) own (role) using (role)) queue);
end $$;
