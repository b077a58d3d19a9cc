-- What every versioned definition shares.

-- Lets an admin go on, once it is their turn at this definition.
create or replace function waitrow.unless_curator(c waitrow.command, kind text, name text) returns waitrow.answer
language plpgsql as $$
begin
  if c.writes is not null then
    return waitrow.refusal('forbidden', format('Only admins may manage %s.', kind));
  end if;
  perform pg_advisory_xact_lock(hashtext('waitrow catalog'), hashtext(concat(c.namespace, kind, name)));
  return null;
end $$;

create or replace function waitrow.unchanged(latest json) returns waitrow.answer language sql immutable as $$
  select waitrow.answer('already-exists', false, 'The latest version is the same.', null, latest)
$$;

create or replace function waitrow.saved(outcome text, version int) returns waitrow.answer
language sql immutable as $$
  select waitrow.answer(outcome, true, null, null, json_build_object('version', version))
$$;
