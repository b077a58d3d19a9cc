-- concurrently
create index concurrently escalations_owner on waitrow.escalations (owner, namespace) where owner is not null;
create index concurrently events_heavy on waitrow.events (position) where octet_length(changes::text) > 16384;
