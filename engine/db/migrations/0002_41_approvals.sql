alter type waitrow.kind add value 'quorum';

alter table waitrow.escalations
  add column owner text,
  add column excluded text[],
  add column quorum jsonb,       -- approvals, rejections and voters; `count` has the approvals so far
  add column reminders float8[], -- seconds before the deadline, earliest reminder first
  add column reminded int,       -- how many of them were published
  add column revised int;        -- the last version that changed what an answer rests on; null if unknown

alter table waitrow.outbox add column changes json;
alter table waitrow.events add column changes json;
alter table waitrow.forms add column saved_at timestamptz;

create table waitrow.votes (
  escalation_id uuid not null,
  actor text not null,
  version int not null,          -- the row's, which orders them
  at timestamptz not null,
  approve boolean not null,
  payload json,
  primary key (escalation_id, actor)
);

create table waitrow.notes (
  escalation_id uuid not null,
  number int not null,
  at timestamptz not null,
  actor text,
  text text not null,
  primary key (escalation_id, number)
);
