-- `bench.rows` bins of one item each. A tenth are pending, four in five belong to the role `huge`,
-- and all but one in eleven share the facet {"site": "main"}. A third have a deadline. The oldest 200 are in a
-- namespace of their own, and the 200 in the middle have everything `rare`. There is a run for every three rows.
set local maintenance_work_mem = '256MB';

-- Building the indexes afterwards is several times quicker than filling them row by row.
create temporary table later on commit drop as
select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition
from pg_index
where indrelid in ('waitrow.escalations'::regclass, 'waitrow.items'::regclass, 'waitrow.runs'::regclass)
  and not indisunique;

do $$
declare name text;
begin
  for name in select later.name from later loop execute 'drop index ' || name; end loop;
end $$;

insert into waitrow.escalations (
  id, namespace, signal_key, kind, status, version, role, priority, count, arrivals, bytes,
  resolve_at_max, replaces, partial_on_timeout, wake_on_flag, created_at, updated_at, settled_at, metadata, envelope,
  deadline, look_at, entity, type, subtype, assigned_to, owner
)
select lpad(to_hex(n), 32, '0')::uuid, case when n < 200 then 'small' else 'default' end, 'bin-' || n, 'accumulator',
       case when n % 10 = 0 then 'pending' when rare then 'expired' else 'cancelled' end::waitrow.status, 2,
       case when n / 10 % 5 > 0 then 'huge' else 'small-' || n / 50 % 4 end, 1 + n % 7, 1, 1, 100,
       true, false, false, false, at, at, case when n % 10 > 0 then at end,
       jsonb_build_object('order', n, 'site', case when n % 11 > 0 then 'main' else 'site-' || n % 97 end)
       || case when rare then '{"rare": true}' else '{}' end::jsonb, '{}',
       deadline, case when n % 10 = 0 then deadline end, 'entity-' || n / 3, label, label, label, label
from generate_series(0, current_setting('bench.rows')::int - 1) n,
     lateral (select now() - interval '1 day' + n * interval '50 ms') made (at),
     lateral (select n - current_setting('bench.rows')::int / 2 between 0 and 199) middle (rare),
     lateral (select case when rare then 'rare' when n % 4 = 0 then 'common' end,
                     case when n % 3 = 0 then at + interval '30 days' end) more (label, deadline);

insert into waitrow.runs (namespace, id, type, status, dormant, created_at, ended_at)
select case when n < 200 then 'small' else 'default' end, 'run-' || n, case when n between 400 and 599 then 'rare' else 'common' end,
       case when n % 10 = 0 then 'waiting' when n < 400 then 'failed' else 'completed' end::waitrow.run_status,
       false, now(), case when n % 10 > 0 then now() end
from generate_series(0, current_setting('bench.rows')::int / 3) n;

insert into waitrow.items (escalation_id, key, position, size, at)
select id, 'bag-' || (metadata ->> 'order'), 1, 100, created_at from waitrow.escalations;

do $$
declare definition text;
begin
  for definition in select later.definition from later loop execute definition; end loop;
end $$;
