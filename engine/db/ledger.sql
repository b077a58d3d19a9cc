-- Makes the schema and its ledger. Every release calls these two functions, so they never change.

do $$ begin
  -- `if not exists` would still need the right to create, which a role given a ready schema may lack.
  if to_regnamespace('waitrow') is null then
    create schema waitrow;
  end if;
  if to_regclass('waitrow.ledger') is null then
    create table waitrow.ledger (
      name text primary key,
      checksum text not null,
      applied_at timestamptz not null default now()
    );
    create function waitrow.applied() returns json language sql
      as 'select coalesce(json_object_agg(name, checksum), ''{}'') from waitrow.ledger';
    create function waitrow.record(name text, checksum text) returns void language sql
      as 'insert into waitrow.ledger values ($1, $2)
          on conflict (name) do update set checksum = $2, applied_at = now()';
  end if;
end $$;
