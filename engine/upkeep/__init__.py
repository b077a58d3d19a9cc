"""Pruning and health."""
