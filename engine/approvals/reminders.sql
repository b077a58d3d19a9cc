-- Reminders before a row's deadline. They ride on the row's one timer.

create or replace function waitrow.next_reminder(e waitrow.state) returns timestamptz language plpgsql as $$
begin
  return (select e.deadline - waitrow.seconds(reminders[reminded + 1]) from waitrow.escalations where id = e.id);
end $$;

create or replace function waitrow.remind(e waitrow.state) returns waitrow.answer language plpgsql as $$
declare
  ahead float8;
begin
  update waitrow.escalations set reminded = reminded + 1 where id = e.id returning reminders[reminded] into ahead;
  e.look_at := waitrow.next_reminder(e);
  e.changes := array[waitrow.change('reminder', null, ahead)];
  return waitrow.save(e, null::waitrow.command, 'updated', 'due-soon');
end $$;

-- For a row whose deadline has moved. A reminder that lies ahead again is owed again.
create or replace function waitrow.with_reminders_moved(e waitrow.state) returns waitrow.state language plpgsql as $$
begin
  update waitrow.escalations set reminded = (
    select count(*) from unnest(reminders[:reminded]) ahead where e.deadline - waitrow.seconds(ahead) <= waitrow.clock())
  where id = e.id and reminded > 0 and e.deadline is not null;
  e.look_at := least(e.look_at, waitrow.next_reminder(e));
  return e;
end $$;
