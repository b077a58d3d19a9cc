"""Ending tokens before they expire."""
