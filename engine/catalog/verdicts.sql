-- Forms are checked in Python. A write carries its verdicts, each named for one form and one
-- payload. If the one needed is missing, nothing lands, and the engine checks and sends it again.
create or replace function waitrow.unless_valid(
  e waitrow.state, c waitrow.command, part text, payload json, place text[] default '{}'
) returns waitrow.answer language plpgsql as $$
declare
  form uuid;
  name text;
  a waitrow.answer;
begin
  select case when part = 'schema' or item_schema is not null then id end into form from waitrow.forms
  where namespace = e.namespace and role = e.role and version <= coalesce(e.schema_version, 2147483647)
  order by version desc limit 1;
  if form is null then
    return null;
  end if;
  payload := coalesce(payload, '{}');
  name := concat_ws(' ', form, part, encode(sha256(convert_to(payload::text, 'UTF8')), 'hex'));
  if c.verdicts -> name = '[]' then
    return null;
  end if;
  a := waitrow.refusal('invalid', null, e);
  if c.verdicts -> name is null then
    a.unchecked := jsonb_build_array(jsonb_build_object('form', form, 'part', part, 'payload', payload::text));
  else
    select jsonb_agg(jsonb_set(v, '{path}', path)),
           'The payload does not fit the form. ' || string_agg(concat_ws(
             ': ', nullif(array_to_string(waitrow.texts(path), '.'), ''), v ->> 'message'), '; ') filter (where n <= 5)
    into a.violations, a.message
    from jsonb_array_elements(c.verdicts -> name) with ordinality found (v, n),
         lateral (select to_jsonb(place) || (v -> 'path') as path) placed;
  end if;
  return a;
end $$;
