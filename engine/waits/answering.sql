-- The writes that any row takes: resolve, cancel, update, claim and release.

create or replace function waitrow.resolve(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(
    waitrow.unless_pending(e),
    waitrow.unless_unclaimed(e, c, c.assert_claim),
    waitrow.unless_patch_fits(e, c.metadata),
    waitrow.unless_valid(e, c, 'schema', c.payload),
    waitrow.settle(e, c, 'resolved', 'resolve'));
end $$;

create or replace function waitrow.cancel(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(waitrow.unless_pending(e), waitrow.settle(e, c, 'cancelled', null));
end $$;

-- Publishes a lapse that the timer has yet to reach, which would otherwise be lost or undo this write.
create or replace function waitrow.after_lapse(e waitrow.state) returns waitrow.state language plpgsql as $$
begin
  if e.claimed_until <= waitrow.clock() then
    perform waitrow.release(e, null::waitrow.command);
    select * into e from waitrow.state where id = e.id;
  end if;
  return e;
end $$;

create or replace function waitrow.update(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
declare
  a waitrow.answer;
  previous_role text;
begin
  c.metadata := nullif(c.changes -> 'metadata', 'null');
  a := coalesce(
    waitrow.unless_pending(e),
    case when c.writes is not null then waitrow.unless_unclaimed(e, c, false) end,
    waitrow.unless_patch_fits(e, c.metadata));
  if a.outcome is not null then
    return a;
  end if;
  e := waitrow.after_lapse(e);
  if c.changes ->> 'role' is not null and c.changes ->> 'role' is distinct from e.role then
    previous_role := e.role;
    e.role := c.changes ->> 'role';
    e.assigned_to := null;
    e.claimed_until := null;
    e.schema_version := null;
    update waitrow.escalations set metadata = metadata - 'schema_version' where id = e.id;
  end if;
  if c.changes ? 'assignee' and c.changes ->> 'assignee' is distinct from e.assigned_to then
    e.assigned_to := c.changes ->> 'assignee';
    e.claimed_until := null;
  end if;
  if c.changes ? 'timeout' then
    e.deadline := waitrow.clock() + waitrow.seconds((c.changes ->> 'timeout')::float8);
  end if;
  e.priority := coalesce((c.changes ->> 'priority')::int, e.priority);
  return waitrow.save(e, c, 'updated', 'updated', previous_role);
end $$;

create or replace function waitrow.claim(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
declare
  a waitrow.answer := coalesce(waitrow.unless_pending(e), waitrow.unless_unclaimed(e, c, false));
begin
  if a.outcome is not null then
    return a;
  end if;
  e := waitrow.after_lapse(e);
  e.assigned_to := c.actor;
  e.claimed_until := waitrow.clock() + waitrow.seconds(coalesce(c.duration, 30 * 60));
  return waitrow.save(e, c, 'claimed', 'claimed');
end $$;

create or replace function waitrow.give_up(e waitrow.state, c waitrow.command) returns waitrow.answer
language plpgsql as $$
begin
  return coalesce(
    waitrow.unless_pending(e),
    case when c.writes is not null or waitrow.claimant(e) is null then waitrow.unless_unclaimed(e, c, true) end,
    waitrow.release(e, c));
end $$;
