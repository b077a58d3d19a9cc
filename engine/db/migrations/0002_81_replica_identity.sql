-- A table in a publication refuses updates and deletes unless it has a key.

-- The key takes the place of the one index, so a write costs no more.
alter table waitrow.outbox add primary key (txid, id);
drop index waitrow.outbox_txid;

-- Each update raises the number, so the index leads straight to the row, past its dead versions.
alter table waitrow.publisher add column number bigint primary key default 0, reset (fillfactor);
