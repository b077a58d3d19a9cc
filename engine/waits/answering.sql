-- The writes that any row takes: resolve, cancel and update.

create or replace function waitrow.on_resolve(e waitrow.state, c waitrow.command, assert_claim boolean)
returns waitrow.answer language plpgsql as $$
begin
  return coalesce(
    waitrow.unless_pending(e),
    waitrow.unless_unclaimed(e, c, assert_claim),
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'schema', c.payload),
    waitrow.settle(e, c, 'resolved', 'resolve'));
end $$;

create or replace function waitrow.on_cancel(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(waitrow.unless_pending(e), waitrow.settle(e, c, 'cancelled', null));
end $$;

create or replace function waitrow.on_update(e waitrow.state, c waitrow.command, changes jsonb)
returns waitrow.answer language plpgsql as $$
declare
  a waitrow.answer;
  previous_role text;
begin
  perform waitrow.only_keys(changes, '{role,assignee,priority,timeout,deadline,metadata}');
  c.metadata := nullif(changes -> 'metadata', 'null');
  a := coalesce(
    waitrow.unless_pending(e),
    case when c.writes is not null then waitrow.unless_unclaimed(e, c, false) end,
    waitrow.unless_patch_fits(e, c.metadata));
  if a.outcome is not null then
    return a;
  end if;
  e := waitrow.after_lapse(e);
  if changes ->> 'role' is not null and changes ->> 'role' is distinct from e.role then
    previous_role := e.role;
    e.role := changes ->> 'role';
    e.assigned_to := null;
    e.claimed_until := null;
    e.schema_version := null;
    update waitrow.escalations set metadata = metadata - 'schema_version' where id = e.id;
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
  a := waitrow.save(e, c, 'updated', 'updated', previous_role);
  if (changes ->> 'deadline')::timestamptz <= waitrow.clock() then
    a.signaled := (select (waitrow.expire(s)).signaled from waitrow.state s where id = e.id);
  end if;
  return a;
end $$;
