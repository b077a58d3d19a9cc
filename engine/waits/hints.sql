-- Saying why a facet selector found nothing, when the cause is a value's type.

-- 7 for "7", and "7" for 7.
create or replace function waitrow.retyped(value jsonb) returns jsonb language sql immutable as $$
  select case
    when jsonb_typeof(value) in ('number', 'boolean') then to_jsonb(value::text)
    when jsonb_typeof(value) = 'string' and value #>> '{}' ~ '^(true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?)$'
      then (value #>> '{}')::jsonb end
$$;

create or replace function waitrow.finds(c waitrow.command, facet jsonb) returns boolean language sql stable as $$
  select waitrow.first_candidate(waitrow.filter(waitrow.facet_filter(facet), c.namespace, c.actor, c.writes)) is not null
$$;

create or replace function waitrow.with_hint(a waitrow.answer, c waitrow.command) returns waitrow.answer
language plpgsql as $$
declare
  facet jsonb;
  other jsonb;
begin
  foreach facet in array array[
    c."by" -> 'facet', (c.args #> '{to,facet}')::jsonb, (c.args #> '{reciprocal,facet}')::jsonb,
    (c.args #> '{contains,facet}')::jsonb
  ] loop
    other := waitrow.retyped(facet -> 'value');
    continue when other is null;
    if waitrow.finds(c, jsonb_set(facet, '{value}', other)) and not waitrow.finds(c, facet) then
      a.message := format('%s A row has %s as the %s %s, but you sent the %s %s.', a.message, facet -> 'key',
                          jsonb_typeof(other), other, jsonb_typeof(facet -> 'value'), facet -> 'value');
    end if;
  end loop;
  return a;
end $$;
