-- Gives a test's database a clock that runs on as usual, but can be moved ahead.
create table waitrow.clock_lead (lead interval not null);
insert into waitrow.clock_lead values ('0');

create or replace function waitrow.clock() returns timestamptz language sql as $$
  select clock_timestamp() + lead from waitrow.clock_lead
$$;

-- Moves ahead by `most` seconds, or less if a timer or sleep comes first. Returns how many are left.
create function waitrow.move_clock(most float8) returns json language plpgsql as $$
declare
  now timestamptz := waitrow.clock();
  moved float8 := least(most, extract(epoch from least(
    (select min(look_at) from waitrow.escalations where look_at > now),
    (select min(run_at) from waitrow.runs where run_at > now and error is null)) - now));
begin
  update waitrow.clock_lead set lead = lead + waitrow.seconds(moved);
  return to_json(most - moved);
end $$;
