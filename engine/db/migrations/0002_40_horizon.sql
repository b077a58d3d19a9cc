-- One row: the oldest position that a stream may resume from. Before it, the log keeps only the events
-- of rows that still exist. From it on, the log has no holes.
create table waitrow.horizon (only_row boolean primary key default true check (only_row), position bigint not null);
insert into waitrow.horizon (position) select min(position) from waitrow.events;
