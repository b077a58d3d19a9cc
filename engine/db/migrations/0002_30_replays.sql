alter table waitrow.runs
  add column seed uuid,          -- of `uuid()` and `random()`; null if 0.1.0 started the run
  add column parked_lease uuid,  -- the lease that parked it, whose replay is good until the next lease
  add column unwound_from int;   -- the turn at which the exception that failed it was raised
alter table waitrow.runs alter column seed set default gen_random_uuid();
