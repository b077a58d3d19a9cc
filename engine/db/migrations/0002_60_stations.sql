create table waitrow.stations (
  id uuid not null default gen_random_uuid(),
  namespace text not null,
  name text not null,
  version int not null,
  role text not null,
  rules json not null,
  primary key (namespace, name, version)
);
