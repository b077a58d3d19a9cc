-- Counts of events over time, and how long rows take.

create or replace function waitrow.activity(who jsonb, f jsonb, span float8, width float8, split text)
returns table (at timestamptz, "group" text, created int, added int, removed int, resolved int, expired int,
               cancelled int)
language plpgsql set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
#variable_conflict use_column
declare
  bucket interval := waitrow.seconds(width);
  now timestamptz := waitrow.clock();
  since timestamptz := now - waitrow.seconds(span);
  entries int;
begin
  return query
    select start, name,
           coalesce(sum(n) filter (where kind = 'created'), 0)::int,
           coalesce(sum(n) filter (where change = 'added'), 0)::int,
           coalesce(sum(n) filter (where change = 'removed'), 0)::int,
           coalesce(sum(n) filter (where kind = 'resolved'), 0)::int,
           coalesce(sum(n) filter (where kind = 'expired'), 0)::int,
           coalesce(sum(n) filter (where kind = 'cancelled'), 0)::int
    from (select date_bin(bucket, at, 'epoch'), case split when 'actor' then actor when 'role' then role end,
                 kind, change, count(*)
          from waitrow.matching_events(who, f)
          where at >= since and (kind in ('created', 'resolved', 'expired', 'cancelled') or change in ('added', 'removed'))
          group by 1, 2, 3, 4
          union all
          select start, null, null, null, 0 from generate_series(date_bin(bucket, since, 'epoch'), now, bucket) start
          where split = '') binned (start, name, kind, change, n)
    group by start, name order by start, name limit 20001;
  get diagnostics entries = row_count;
  if entries > 20000 then
    raise 'Activity may have 20,000 entries. Use a longer bucket, or a narrower filter.' using errcode = 'WR001';
  end if;
end $$;

create or replace function waitrow.dwell(who jsonb, given jsonb)
returns table (role text, count bigint, p50 float8, p95 float8, max float8)
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
#variable_conflict use_column
declare
  f waitrow.filter := waitrow.filter(given, who);
begin
  return query
    select role, count(*), percentile_cont(0.5) within group (order by took),
           percentile_cont(0.95) within group (order by took), max(took)
    from (select role, date_part('epoch', settled_at - created_at) as took from waitrow.matching(f)
          where settled_at is not null) settled
    group by role order by role;
end $$;
