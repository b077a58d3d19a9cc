-- Notes on a row, numbered from 1.

create or replace function waitrow.notes_of(row_id uuid, after int, most int) returns setof waitrow.notes
language sql stable as $$
  select * from waitrow.notes where escalation_id = row_id and number > coalesce(after, 0) order by number limit most
$$;

create or replace function waitrow.note_count(row_id uuid) returns int language plpgsql stable as $$
begin
  return (select coalesce(max(number), 0) from waitrow.notes where escalation_id = row_id);
end $$;

create or replace function waitrow.on_note(e waitrow.state, c waitrow.command, text text) returns waitrow.answer
language plpgsql as $$
declare
  held int := waitrow.note_count(e.id);
begin
  if held >= waitrow.max_notes() then
    return waitrow.refusal('full', format('The row holds its maximum of %s notes.', held), e);
  end if;
  insert into waitrow.notes values (e.id, held + 1, waitrow.clock(), c.actor, text);
  e.changes := array[waitrow.change('note', null, text)];
  return waitrow.save(e, c, 'accepted', 'noted');
end $$;
