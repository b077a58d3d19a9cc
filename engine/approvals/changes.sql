-- What an event says has changed, and whether a row has changed since someone read it.

create or replace function waitrow.change(field text, was anyelement, becomes anyelement) returns json
language sql stable as $$
  select json_build_object('field', field, 'from_', was, 'to', becomes)
$$;

-- Null for a field that stays as it was.
create or replace function waitrow.if_changed(field text, was anyelement, becomes anyelement) returns json[]
language sql stable as $$
  select case when was is distinct from becomes then array[waitrow.change(field, was, becomes)] end
$$;

create or replace function waitrow.changes_in(changes json) returns table (field text, from_ json, "to" json)
language sql immutable as $$
  select * from json_to_recordset(changes) listed (field text, from_ json, "to" json)
$$;

create or replace function waitrow.claim_changes(e waitrow.state, assignee text, until timestamptz) returns json[]
language sql stable as $$
  select waitrow.if_changed('assignee', e.assigned_to, assignee)
      || waitrow.if_changed('claimedUntil', waitrow.iso(e.claimed_until), waitrow.iso(until))
$$;

create or replace function waitrow.field_changes(was waitrow.state, e waitrow.state) returns json[]
language sql stable as $$
  select waitrow.if_changed('role', was.role, e.role)
      || waitrow.if_changed('priority', was.priority, e.priority)
      || waitrow.if_changed('deadline', waitrow.iso(was.deadline), waitrow.iso(e.deadline))
      || waitrow.claim_changes(was, e.assigned_to, e.claimed_until)
      || waitrow.if_changed('metadata.schema_version', was.schema_version, e.schema_version)
$$;

-- What `patch` would change, before it is stored. Null if nothing.
create or replace function waitrow.facet_changes(row_id uuid, patch jsonb) returns json[]
language plpgsql strict as $$
declare
  stored jsonb := (select metadata from waitrow.escalations where id = row_id);
begin
  return (select array_agg(waitrow.change('metadata.' || key, stored -> key, value) order by key)
          from jsonb_each(patch - 'resolved_by') where value is distinct from stored -> key);
end $$;

-- Adds to the changes of `e` the item that it has lost, and the command's facet patch.
create or replace function waitrow.with_changes(e waitrow.state, c waitrow.command) returns waitrow.state
language plpgsql as $$
declare
  facets json[] := waitrow.facet_changes(e.id, c.metadata);
begin
  if e.displaced is not null then
    e.changes := e.changes || waitrow.change(
      'items.' || c.item_key, e.displaced, case when c.verb = 'add' then c.payload end);
    e.displaced := null;
  end if;
  if facets is not null then
    e.changes := e.changes || facets;
    e.revised := e.version;
  end if;
  return e;
end $$;

create or replace function waitrow.time_of_version(row_id uuid, wanted int) returns timestamptz
language sql as $$
  select at from waitrow.events where escalation_id = row_id and version = wanted
  union all select at from waitrow.outbox where escalation_id = row_id and version = wanted
  union all select created_at from waitrow.escalations where id = row_id
  order by 1 desc limit 1
$$;

-- Saving a form touches no row. So a row that no version shows under its present form gets one here,
-- or reading it again would give the version that was just refused.
create or replace function waitrow.has_new_form(e waitrow.state, seen int) returns boolean language plpgsql as $$
declare
  f waitrow.forms;
  r record;
begin
  select * into f from waitrow.form_of(e.namespace, e.role, null);
  select created_at, updated_at into r from waitrow.escalations where id = e.id;
  if e.schema_version is not null or (f.saved_at > r.created_at) is not true then
    return false;
  elsif f.saved_at <= r.updated_at then
    return seen < e.version and f.saved_at > waitrow.time_of_version(e.id, seen);
  end if;
  e.changes := array[waitrow.change('form', (
    select max(version) from waitrow.forms
    where namespace = e.namespace and role = e.role and (saved_at > r.updated_at) is not true), f.version)];
  e.revised := e.version + 1;
  perform waitrow.save(e, null::waitrow.command, 'updated');
  return true;
end $$;

create or replace function waitrow.unless_unchanged(e waitrow.state, seen int) returns waitrow.answer
language plpgsql strict as $$
begin
  if seen > e.version then
    return waitrow.invalid('ifVersion', format('is ahead of the row, which is at version %s', e.version), e);
  elsif waitrow.has_new_form(e, seen) or seen < e.revised then
    return waitrow.refusal('changed', format(
      'The row''s facets, form, role or items have changed since version %s. Read it again.', seen), e);
  end if;
  return null;
end $$;
