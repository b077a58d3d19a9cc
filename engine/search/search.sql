-- Pages of the rows that a filter matches.

-- `ordering` has the sort `keys`, whether each is `descending`, and the values to start `after`.
-- Only those column names, which the engine takes from an enum, are put into the statement's text.
create or replace function waitrow.search_ids(who jsonb, given jsonb, ordering jsonb, most int)
returns uuid[] language plpgsql stable set plan_cache_mode = auto set enable_seqscan = on as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
  key text;
  down boolean;
  absent text;
  sorted text[];
  columns text[];
  places text[];
  beyond text := 'false';
  ids uuid[];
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
  execute format('select array(select id from waitrow.matching($1) where %s order by %s limit $3)',
                 beyond, array_to_string(sorted, ', '))
  into ids using f, ordering -> 'after', most;
  return ids;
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
