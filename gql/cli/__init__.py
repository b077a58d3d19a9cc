"""The `waitrow` command, and the processes that it runs."""
