alter type waitrow.run_status add value 'cancelled';

alter table waitrow.runs
  add column failed_at timestamptz,      -- a failed run has not ended, since it may be retried
  add column traceback text,
  add column progress json,
  add column progress_turn int,          -- what the code reports up to this turn is old news
  add column working jsonb,              -- the long steps under way, as {lease: {key: [asked, started_at]}}
  add column terminates_at timestamptz;  -- while it is being cancelled

alter table waitrow.entries
  add column started_at timestamptz,
  add column dropped_at timestamptz,     -- when the code stopped waiting for a sleep or a step's next try
  add column traceback text;

-- `terminates_at` for the timers. Beside the run, so that others pay no index.
create table waitrow.graces (
  run bigint primary key,
  ends_at timestamptz not null
);
create index graces_due on waitrow.graces (ends_at);
