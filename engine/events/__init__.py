"""The event log, and following it live."""
