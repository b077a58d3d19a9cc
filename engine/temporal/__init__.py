"""The waits, for workflows that run on Temporal. Needs `waitrow[temporal]`."""

from .plugin import WaitrowPlugin

__all__ = ["WaitrowPlugin"]
