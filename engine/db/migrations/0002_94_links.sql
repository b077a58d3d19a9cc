-- A link lets one actor see and answer one row.
create table waitrow.links (
  digest text primary key, -- of the token, which is never stored
  escalation_id uuid not null,
  role text,               -- the row's when the link was made
  actor text not null,
  maker text,
  made_at timestamptz not null,
  expires_at timestamptz not null
);
create index links_by_row on waitrow.links (escalation_id);
create index links_by_expiry on waitrow.links (expires_at);
