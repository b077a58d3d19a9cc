"""Votes, notes and reminders, and the record of what changed."""
