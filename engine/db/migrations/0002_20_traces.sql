-- The trace in which a run begins, and the one in which it goes on once an entry is answered.
alter table waitrow.runs add column trace text;
alter table waitrow.entries add column trace text;
