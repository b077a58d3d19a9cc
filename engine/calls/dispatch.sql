-- Writes `waitrow.dispatch`, which hands a command to the function `on_<verb>`. This file loads last.
--
-- A verb takes `c waitrow.command`, and then its own arguments by name. One that takes `e waitrow.state`
-- first gets the row that `by` selects, locked, and only if the caller may write it.
do $do$
declare
  on_rows text[];
  branches text;
begin
  select array_agg(verb) filter (where on_row), string_agg(format(
    'when %L then known := waitrow.refuse_unknown(c.args, %L); '
    'return waitrow.%I(%s);', verb, own, proname, arguments), E'\n' order by verb <> 'add', verb)
  into on_rows, branches
  from pg_proc, substr(proname, 4) verb, lateral (
    select bool_or(name = 'e') as on_row,
           coalesce(array_agg(name) filter (where name not in ('e', 'c')), '{}') as own,
           string_agg(case
             when name in ('e', 'c') then name
             when type in ('json'::regtype, 'jsonb') then format('(c.args -> %L)::%s', name, type)
             when type::text like '%[]' then format('waitrow.texts((c.args -> %L)::jsonb)::%s', name, type)
             else format('(c.args ->> %L)::%s', name, type) end, ', ' order by n) as arguments
    from unnest(proargnames, proargtypes::oid[]::regtype[]) with ordinality given (name, type, n)) signature
  where pronamespace = 'waitrow'::regnamespace and proname like 'on\_%';

  execute format($text$
    create or replace function waitrow.dispatch(c waitrow.command) returns waitrow.answer language plpgsql as $$
    declare
      e waitrow.state;
      known boolean;  -- Assigning is cheaper than `perform`.
    begin
      if c.verb = any(%L) then
        e := waitrow.lock_target(c);
        if e.id is null or not waitrow.may_write(c, e) then
          return waitrow.out_of_reach(e, c);
        elsif e.rules is not null then
          if (waitrow.unless_readable(e, c)).outcome is not null then
            return waitrow.unless_readable(e, c);
          end if;
          c.item_key := waitrow.key_in(e.id, e.rules, c);
        end if;
      end if;
      case c.verb %s end case;
    end $$
  $text$, on_rows, branches);
end $do$;
