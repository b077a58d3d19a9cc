-- Taking an item out of a closed row. `reciprocals.sql` does the rest, as for a removal or a move.

create or replace function waitrow.unless_closed(e waitrow.state) returns waitrow.answer language sql immutable as $$
  select case e.status
    when 'pending' then waitrow.invalid('by', 'selects a row that is still open: remove or move the item', e)
    when 'cancelled' then waitrow.refusal('already-cancelled', 'The row was cancelled, which freed its items.', e) end
$$;

create or replace function waitrow.on_correct(c waitrow.command, "to" jsonb, reason text) returns waitrow.answer
language plpgsql as $$
declare
  e waitrow.state := waitrow.lock_row(c, (waitrow.lock_all(c, "to"))[1]);
  expired waitrow.answer;
  a waitrow.answer;
begin
  if e.status = 'pending' and waitrow.may_write(c, e) then
    expired := waitrow.unless_pending(e);  -- A row past its deadline is closed, whether or not its timer has fired.
  end if;
  c.reason := reason;
  a := case when "to" is null then waitrow.on_remove(c) else waitrow.on_move(c, "to") end;
  a.signaled := a.signaled or expired.signaled is true;
  return a;
end $$;
