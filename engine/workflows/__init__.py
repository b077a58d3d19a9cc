"""The built-in workflow runner: replay over a stored history."""
