"""Runs that start by the clock, and limits on how many are under way."""
