"""Ending tokens before they expire, and links that are good for one row."""
