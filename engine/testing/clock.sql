-- Gives a test's database a clock that runs on as usual, but can be moved ahead.
create table waitrow.clock_lead (lead interval not null);
insert into waitrow.clock_lead values ('0');

create or replace function waitrow.clock() returns timestamptz language sql as $$
  select clock_timestamp() + lead from waitrow.clock_lead
$$;

-- Moves ahead by `most` seconds, or less if a timer or sleep comes first. Returns how many are left.
-- It stands still while anything is due, as may happen at any moment.
create function waitrow.move_clock(most float8, served jsonb) returns json language plpgsql as $$
declare
  now timestamptz := waitrow.clock();
  next timestamptz := least(
    (select min(look_at) from waitrow.escalations),
    (select min(ends_at) from waitrow.graces),
    (select min(coalesce(next_at, now)) from waitrow.ticking(served)),
    (select min(case status when 'running' then now else run_at end) from waitrow.runs
     where run_at is not null and error is null and served ? type));
  moved float8 := greatest(0, least(most, extract(epoch from next - now)));
begin
  update waitrow.clock_lead set lead = lead + waitrow.seconds(moved);
  return to_json(most - moved);
end $$;
