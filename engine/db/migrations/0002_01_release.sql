-- 0.1.0 does not read the release in the ledger, but it refuses a database that has this migration.
comment on table waitrow.ledger is 'The checksums of what was applied, and the release that last applied any.';
