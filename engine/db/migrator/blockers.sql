-- Describes the sessions that a statement beginning with $1 waits for. Null if there are none.
select string_agg(distinct format(
  'pid %s (role %s, application %L%s)', waited_for.pid, blocker.usename, blocker.application_name,
  ', ' || blocker.state || ' since ' || date_trunc('second', blocker.state_change)), ' and ')
from pg_stat_activity waiter, unnest(pg_blocking_pids(waiter.pid)) waited_for (pid)
left join pg_stat_activity blocker using (pid)
where waiter.datname = current_database() and waiter.wait_event_type = 'Lock' and starts_with(waiter.query, $1)
