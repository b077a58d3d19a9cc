-- concurrently
create index concurrently runs_due_by_group on waitrow.runs (type, namespace, run_at)
where run_at is not null and lease is null;
