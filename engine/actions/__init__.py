"""Stored writes with blanks, and the stations whose rules run them for scanned codes."""
