-- False for an index whose concurrent build was cut short, and no row if there is no such index.
select indisvalid from pg_index where indexrelid = to_regclass('waitrow.' || $1)
