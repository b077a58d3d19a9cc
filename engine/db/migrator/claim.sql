-- Whether this transaction is now the one that migrates. It never waits for the lock: a waiting
-- statement has a snapshot, which a concurrent index build would in turn wait for.
select pg_try_advisory_xact_lock(hashtext('waitrow'), 0),
       set_config('lock_timeout', '200ms', true),  -- Traffic queues behind a lock that is being waited for.
       set_config('statement_timeout', '0', true),
       set_config('idle_in_transaction_session_timeout', '0', true)
