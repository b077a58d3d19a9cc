-- For each subject, the moment up to which its tokens are void.
create table waitrow.revocations (
  namespace text not null,
  sub text not null,
  at timestamptz not null,
  number bigint not null unique, -- rises in the order of commits, so a server reads only what is new
  primary key (namespace, sub)
);
