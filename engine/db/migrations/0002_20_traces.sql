-- The trace in which a run begins, and the one in which it goes on once an entry is answered.
alter table waitrow.runs add column trace text;
alter table waitrow.entries add column trace text;

alter type waitrow.command add attribute trace text;

-- Each now takes a trace.
drop function if exists waitrow.answer_entry(bigint, text, json);
drop function if exists waitrow.insert_run(text, text, text, json, bigint);
drop function if exists waitrow.retry(waitrow.runs);
