-- The writes that any row takes: resolve, cancel and update.

create or replace function waitrow.unless_resolvable(
  e waitrow.state, c waitrow.command, assert_claim boolean, if_version int
) returns waitrow.answer language sql as $$
  select coalesce(
    waitrow.unless_pending(e),
    waitrow.unless_unclaimed(e, c, assert_claim),
    waitrow.unless_unchanged(e, if_version),
    waitrow.unless_patch_fits(e, c.metadata))
$$;

create or replace function waitrow.on_resolve(e waitrow.state, c waitrow.command, assert_claim boolean, if_version int)
returns waitrow.answer language plpgsql as $$
begin
  if e.kind = 'quorum' then
    return waitrow.override(e, c, assert_claim, if_version);
  end if;
  return coalesce(
    waitrow.unless_resolvable(e, c, assert_claim, if_version),
    waitrow.unless_valid(e, c, 'schema', c.payload),
    waitrow.settle(e, c, 'resolved', 'resolve'));
end $$;

create or replace function waitrow.on_cancel(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(
    waitrow.unless_pending(e),
    case when e.kind = 'quorum' then waitrow.unless_withdrawn(e, c) end,
    waitrow.settle(e, c, 'cancelled', null));
end $$;

-- The row as `changes` would leave it, less its facets. Nothing is stored.
create or replace function waitrow.as_changed(e waitrow.state, changes jsonb) returns waitrow.state
language plpgsql as $$
begin
  if changes ->> 'role' is not null and changes ->> 'role' is distinct from e.role then
    e.role := changes ->> 'role';
    e.assigned_to := null;
    e.claimed_until := null;
    e.schema_version := null;
    e.revised := e.version + 1;
  end if;
  if changes ? 'assignee' and changes ->> 'assignee' is distinct from e.assigned_to then
    e.assigned_to := changes ->> 'assignee';
    e.claimed_until := null;
  end if;
  if changes ?| '{timeout,deadline}' then
    e.deadline := coalesce((changes ->> 'deadline')::timestamptz,
                           waitrow.clock() + waitrow.seconds((changes ->> 'timeout')::float8));
  end if;
  e.priority := coalesce((changes ->> 'priority')::int, e.priority);
  return e;
end $$;

create or replace function waitrow.on_update(e waitrow.state, c waitrow.command, changes jsonb, if_version int)
returns waitrow.answer language plpgsql as $$
declare
  a waitrow.answer;
  was waitrow.state;
begin
  perform waitrow.only_keys(changes, '{role,assignee,priority,timeout,deadline,metadata}');
  c.metadata := nullif(changes -> 'metadata', 'null');
  a := coalesce(
    waitrow.unless_pending(e),
    case when c.writes is not null then waitrow.unless_unclaimed(e, c, false) end,
    waitrow.unless_unchanged(e, if_version),
    case when c.writes is not null and e.kind = 'quorum'
         then waitrow.unless_quorum_stands(e, waitrow.as_changed(e, changes), c.metadata) end,
    case when changes ->> 'assignee' = any(e.excluded)
         then waitrow.invalid('changes.assignee', 'is excluded from the row', e) end,
    waitrow.unless_patch_fits(e, c.metadata));
  if a.outcome is not null then
    return a;
  end if;
  was := waitrow.after_lapse(e);
  e := waitrow.as_changed(was, changes);
  e.changes := waitrow.field_changes(was, e);
  if e.schema_version is distinct from was.schema_version then
    update waitrow.escalations set metadata = metadata - 'schema_version' where id = e.id;
  end if;
  if e.deadline is distinct from was.deadline then
    e := waitrow.with_reminders_moved(e);
  end if;
  a := waitrow.save(e, c, 'updated', 'updated', nullif(was.role, e.role));
  if (changes ->> 'deadline')::timestamptz <= waitrow.clock() then
    a.signaled := (select (waitrow.expire(s)).signaled from waitrow.state s where id = e.id);
  end if;
  return a;
end $$;
