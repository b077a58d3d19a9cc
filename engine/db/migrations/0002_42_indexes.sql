-- concurrently
create index concurrently events_heavy on waitrow.events (position) where octet_length(changes::text) > 16384;
