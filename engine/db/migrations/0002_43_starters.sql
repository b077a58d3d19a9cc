alter table waitrow.workflow_types add column starters text[] not null default '{}';
alter table waitrow.runs add column if not exists started_by text;
