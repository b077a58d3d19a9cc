"""Postgres: connections, the doorbell and migrations."""
