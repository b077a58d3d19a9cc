-- Finding the events with which a row left a facet filter. Only a row's present facets are stored, so its
-- earlier ones come from undoing its events, newest first.

-- `may_leave` in the engine applies this same test to events already in memory.
create or replace function waitrow.may_leave(v waitrow.log, facets jsonb) returns boolean language sql stable as $$
  select v.previous_role is not null or facets is not null and (
    v.changes::text like '%"metadata.%' or v.item_key is not null and facets ?| waitrow.derived_names())
$$;

-- A row's facets before and after each hand-over or change to them, from `since` to `until`. It has only the
-- facets in `names`, and in its lists only the keys in `keys`.
create or replace function waitrow.facet_history(e waitrow.escalations, since bigint, until bigint,
                                                 names text[], keys text[])
returns table (place bigint, before jsonb, after jsonb, handed_over boolean) language plpgsql stable as $$
declare
  is_derived boolean := names && waitrow.derived_names();
  list text := case e.kind when 'batch' then 'batch_pending' else 'accumulate_keys' end;
  held int := e.count;
  lists jsonb := waitrow.named_keys(e.id, e.kind, jsonb_build_object(list, to_jsonb(keys)));
  stored jsonb := (select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(e.metadata) where key = any(names));
  todo record := waitrow.unseen();
  v record;
  c record;
begin
  for v in
    select * from (
      select position, version, previous_role, change, item_key, changes from waitrow.events
      where escalation_id = e.id and position >= since
      union all
      select null, version, previous_role, change, item_key, changes from waitrow.outbox
      where (txid >= todo.since or txid = any(todo.open)) and escalation_id = e.id) later
    where previous_role is not null or changes is not null or is_derived and change in ('added', 'removed')
    order by version desc
  loop
    after := stored || case when is_derived then waitrow.counters(e.kind, held, e.max) || lists else '{}' end;
    for c in select substr(field, 10) as key, from_ from waitrow.changes_in(v.changes)
             where starts_with(field, 'metadata.') and substr(field, 10) = any(names) loop
      stored := case when c.from_ is null then stored - c.key else stored || jsonb_build_object(c.key, c.from_) end;
    end loop;
    -- An add that replaced an item of the same key changed neither the count nor the keys.
    if is_derived and (v.change = 'removed' or v.change = 'added' and not exists (
         select from waitrow.changes_in(v.changes) where field = 'items.' || v.item_key)) then
      held := held + case v.change when 'added' then -1 else 1 end;
      if v.item_key = any(keys) then
        lists := lists || jsonb_build_object(list, case when e.kind = 'batch' or v.change = 'removed'
          then lists -> list || to_jsonb(v.item_key) else (lists -> list) - v.item_key end);
      end if;
    end if;
    before := stored || case when is_derived then waitrow.counters(e.kind, held, e.max) || lists else '{}' end;
    place := v.position;
    handed_over := v.previous_role is not null;
    if place <= until and (handed_over or before <> after) then
      return next;
    end if;
  end loop;
end $$;

-- For each of `facets`: the events of the rows `ids` before which the row contained it, and with which it
-- stopped or was handed over, as {position: whether it still did}. It joins as `rows_containing` does.
create or replace function waitrow.rows_leaving(ids jsonb, facets jsonb, since bigint, until bigint) returns json
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  names text[] := array(select distinct jsonb_object_keys(whole) from jsonb_array_elements(facets) whole);
  keys text[] := array(
    select distinct key #>> '{}' from unnest('{accumulate_keys,batch_pending,batch_keys}'::text[]) list,
      jsonb_array_elements(facets) whole, jsonb_path_query(whole -> list, '$[*]') key);
  matches json;
begin
  with turns as materialized (
    select h.* from waitrow.escalations e, waitrow.facet_history(e, since, until, names, keys) h
    where e.id = any(waitrow.texts(ids)::uuid[])),
  pairs as materialized (select place, key, value from turns, jsonb_each(before)),
  wanted as materialized (
    select * from jsonb_array_elements(facets) with ordinality given (whole, n) left join lateral (
      select * from jsonb_each(whole) where jsonb_typeof(value) not in ('object', 'array') limit 1) pair on true),
  candidates as (
    select n, whole, turns.* from wanted join pairs using (key, value) join turns using (place)
    union all select n, whole, turns.* from wanted, turns where key is null)
  select json_agg(coalesce(matched, '{}') order by n) into matches from wanted left join (
    select n, json_object_agg(place, after @> whole) as matched from candidates
    where before @> whole and (handed_over or not after @> whole) group by n) m using (n);
  return matches;
end $$;
