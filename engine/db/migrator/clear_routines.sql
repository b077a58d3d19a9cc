-- Drops the schema's functions, views and composite types, so that the routines load as on a new database.
-- Nothing cascades: what an index, a trigger or a user's view needs stays, to be replaced in place.
do $$
declare
  documented name[] := '{lt_escalations, lt_items}';
  command text;
  progress boolean := true;
begin
  -- These keep their grants and dependents. Emptying them frees the functions that they call.
  for command in
    select format('create or replace view waitrow.%I as select %s', relname, string_agg(
      format('null::%s as %I', format_type(atttypid, atttypmod), attname), ', ' order by attnum))
    from pg_class join pg_attribute on attrelid = oid
    where relnamespace = 'waitrow'::regnamespace and relname = any(documented) group by relname
  loop
    execute command;
  end loop;
  while progress loop
    progress := false;
    for command in
      select format('drop routine %s', oid::regprocedure) from pg_proc
      where pronamespace = 'waitrow'::regnamespace
        and oid not in ('waitrow.applied()'::regprocedure, 'waitrow.record(text, text)'::regprocedure)
      union all
      select format('drop %s %s', case relkind when 'v' then 'view' else 'type' end, oid::regclass) from pg_class
      where relnamespace = 'waitrow'::regnamespace and relkind in ('v', 'c') and relname <> all(documented)
    loop
      begin
        execute command;
        progress := true;
      exception when dependent_objects_still_exist then null;
      end;
    end loop;
  end loop;
end $$;

-- So that a function may call one that loads later.
set local check_function_bodies = off;
