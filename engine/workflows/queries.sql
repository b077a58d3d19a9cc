-- Reading runs.

create or replace function waitrow.run_id(run bigint) returns text language plpgsql stable strict as $$
begin
  return (select id from waitrow.runs where number = run);
end $$;

create or replace function waitrow.run_by_id(who jsonb, run_id text) returns setof waitrow.runs
language sql stable as $$
  select * from waitrow.runs
  where id = run_id and (namespace = who ->> 'namespace') is true
    and waitrow.sees_run(waitrow.texts(who -> 'writes'), who ->> 'actor', type, started_by)
$$;

create or replace function waitrow.matching_runs(who jsonb, f jsonb) returns setof waitrow.runs
language sql stable as $$
  select * from waitrow.runs
  where waitrow.only_keys(f, '{type,status}') and namespace = who ->> 'namespace'
    and (not who ? 'writes' or type = any(array(
      select t.type from waitrow.workflow_types t where roles && waitrow.texts(who -> 'writes')))
         or started_by = who ->> 'actor'
            and type = any((select waitrow.startable(waitrow.texts(who -> 'writes')))::text[]))
    and (f ->> 'type' is null or type = f ->> 'type')
    and (f ->> 'status' is null or status = (f ->> 'status')::waitrow.run_status)
$$;

create or replace function waitrow.search_runs(who jsonb, f jsonb, before bigint, most int)
returns setof waitrow.runs
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
begin
  return query select * from waitrow.matching_runs(who, f)
               where before is null or number < before order by number desc limit most;
end $$;

create or replace function waitrow.count_runs(who jsonb, f jsonb) returns bigint
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = on as $$
begin
  return (select count(*) from waitrow.matching_runs(who, f));
end $$;

-- `after` is a row's time of creation and its id. The fence keeps the plan on the run's own rows.
create or replace function waitrow.rows_of_run(who jsonb, run_id text, after jsonb, most int)
returns setof waitrow.escalations language sql stable as $$
  select * from (select * from waitrow.escalations where workflow_id = run_id offset 0) e
  where waitrow.sees(who, namespace, role, owner)
    and (after is null or (created_at, id) > ((after ->> 0)::timestamptz, (after ->> 1)::uuid))
  order by created_at, id limit most
$$;
