-- Forms and knowledge: appending versions, and finding the one that applies.

create or replace function waitrow.form(space text, of_role text, pin int) returns json language sql stable as $$
  select to_json(f) from (
    select id, role, version, schema, item_schema from waitrow.forms
    where namespace = space and role = of_role and version between coalesce(pin, 1) and coalesce(pin, 2147483647)
    order by version desc limit 1) f
$$;

create or replace function waitrow.entry(space text, in_domain text, of_key text, pin int) returns json
language sql stable as $$
  select to_json(k) from (
    select id, domain, key, version, data from waitrow.knowledge
    where namespace = space and domain = in_domain and key = of_key
      and version between coalesce(pin, 1) and coalesce(pin, 2147483647)
    order by version desc limit 1) k
$$;

-- Each of a row's lookups with its entry, which is null if there is none.
create or replace function waitrow.looked_up(space text, lookups jsonb) returns table (name text, entry json)
language sql stable as $$
  select coalesce(l."as", l.key), waitrow.entry(space, l.domain, l.key, l.version)
  from jsonb_to_recordset(lookups) l (domain text, key text, version int, "as" text)
$$;

create or replace function waitrow.save_version(c waitrow.command) returns waitrow.answer language plpgsql as $$
declare
  d record;
  latest json;
begin
  if c.writes is not null then
    return waitrow.refusal('forbidden', 'Only admins may save forms and knowledge.');
  end if;
  select * into d from json_to_record(c.detail) d (role text, domain text, key text);
  perform pg_advisory_xact_lock(hashtext('waitrow catalog'), hashtext(concat(c.namespace, d.role, d.domain, d.key)));
  latest := coalesce(waitrow.form(c.namespace, d.role, null), waitrow.entry(c.namespace, d.domain, d.key, null));
  -- Compared as text, since the order of a form's properties is part of it.
  if (select bool_and(coalesce((latest -> part)::text, 'null') = coalesce((c.detail -> part)::text, 'null'))
      from unnest('{schema,item_schema,data}'::text[]) part) and latest is not null then
    return waitrow.answer('already-exists', false, 'The latest version is the same.', null, latest);
  elsif c.verb = 'save_form' then
    insert into waitrow.forms (namespace, role, version, schema, item_schema)
    values (c.namespace, d.role, coalesce((latest ->> 'version')::int, 0) + 1,
            c.detail -> 'schema', c.detail -> 'item_schema');
    return waitrow.answer('created', true, null, null, waitrow.form(c.namespace, d.role, null));
  end if;
  insert into waitrow.knowledge (namespace, domain, key, version, data)
  values (c.namespace, d.domain, d.key, coalesce((latest ->> 'version')::int, 0) + 1, c.detail -> 'data');
  return waitrow.answer('created', true, null, null, waitrow.entry(c.namespace, d.domain, d.key, null));
end $$;

create or replace function waitrow.read_form(who jsonb, role text, pin int) returns json language sql stable as $$
  select case when waitrow.sees(who, who ->> 'namespace', role) then waitrow.form(who ->> 'namespace', role, pin) end
$$;

create or replace function waitrow.read_knowledge(who jsonb, domain text, key text, pin int) returns json
language sql stable as $$
  select case when not who ? 'sees' then waitrow.entry(who ->> 'namespace', domain, key, pin) end
$$;

create or replace function waitrow.read_schema(form uuid, part text) returns json language sql stable as $$
  select case part when 'schema' then schema else item_schema end from waitrow.forms where id = form
$$;
