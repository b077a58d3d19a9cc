"""Sending events to other systems, and running actions for theirs."""
