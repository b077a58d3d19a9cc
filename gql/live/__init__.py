"""Subscriptions: who shares a result, and when it is sent."""
