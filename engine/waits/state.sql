-- What writes read and change: a row without its large columns.

drop view if exists waitrow.state cascade;

create view waitrow.state as
select id, namespace, signal_key, kind, status, version, role, priority, schema_version, run, workflow_id,
       count, max, arrivals, bytes, rules, totals, resolve_at_max, replaces, partial_on_timeout, wake_on_flag, idle_timeout,
       assigned_to, claimed_until, deadline, idle_until, look_at, settled_at, trigger
from waitrow.escalations;
