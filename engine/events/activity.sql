-- Counts of events over time.

create or replace function waitrow.activity(who jsonb, f jsonb, span float8, width float8)
returns table (at timestamptz, created int, added int, removed int, resolved int, expired int, cancelled int)
language plpgsql set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
#variable_conflict use_column
declare
  bucket interval := waitrow.seconds(width);
  latest timestamptz := date_bin(bucket, waitrow.clock(), 'epoch');
  earliest timestamptz := latest - (ceil(span / width) - 1) * bucket;
begin
  return query
    select start,
           coalesce(sum(n) filter (where kind = 'created'), 0)::int,
           coalesce(sum(n) filter (where change = 'added'), 0)::int,
           coalesce(sum(n) filter (where change = 'removed'), 0)::int,
           coalesce(sum(n) filter (where kind = 'resolved'), 0)::int,
           coalesce(sum(n) filter (where kind = 'expired'), 0)::int,
           coalesce(sum(n) filter (where kind = 'cancelled'), 0)::int
    from generate_series(earliest, latest, bucket) start
    left join (select date_bin(bucket, at, 'epoch') as start, kind, change, count(*) as n
               from waitrow.matching_events(who, f) where at >= earliest group by 1, 2, 3) binned using (start)
    group by start order by start;
end $$;
