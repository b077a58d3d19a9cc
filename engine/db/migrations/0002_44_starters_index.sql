-- concurrently
create index concurrently runs_starter on waitrow.runs (started_by, number) where started_by is not null;
