-- Counts and sums over the rows that a filter matches.

create or replace function waitrow.facet_counts(who jsonb, given jsonb, key text, most int)
returns table (value jsonb, count bigint)
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  -- Whole values are counted first, so that only the distinct lists are taken apart.
  return query
    select element, sum(rows)::bigint
    from (select waitrow.facet(e, key) as whole, count(*) as rows from waitrow.matching(f) e group by 1) wholes,
         lateral (select distinct element from jsonb_array_elements(
           case when jsonb_typeof(whole) = 'array' then whole else jsonb_build_array(whole) end) listed (element)) elements
    where whole is not null group by element order by 2 desc, 1 limit most;
end $$;

create or replace function waitrow.facet_stats(
  who jsonb, given jsonb, key text,
  out count bigint, out min numeric, out max numeric, out sum numeric, out average numeric
) language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  select count(n), min(n), max(n), sum(n), trim_scale(avg(n)) into count, min, max, sum, average
  from (select waitrow.number(waitrow.facet(e, key)) as n from waitrow.matching(f) e offset 0) numbers;
  if greatest(abs(min), abs(max), abs(sum)) > 1e308 then
    raise 'The values of % are too large for a float.', to_json(key) using errcode = 'WR001';
  end if;
end $$;

create or replace function waitrow.facet_keys(who jsonb, given jsonb) returns text[]
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return array(select distinct jsonb_object_keys(waitrow.outline(e)) from waitrow.matching(f) e order by 1);
end $$;

-- The caller's own roles are listed even when they are empty.
create or replace function waitrow.queues(who jsonb)
returns table (role text, pending bigint, available bigint, oldest_at timestamptz)
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
#variable_conflict use_column
declare
  f waitrow.filter := waitrow.filter('{"statuses": ["pending"]}', who);
begin
  return query
    select role, coalesce(pending, 0), coalesce(available, 0), oldest_at
    from (select role, count(*) as pending, min(created_at) as oldest_at,
                 count(*) filter (where waitrow.is_work(e, f)) as available
          from waitrow.matching(f) e where role is not null group by role) busy
    full join unnest(f.roles) own (role) using (role) order by role;
end $$;
