"""Finding, paging and counting rows."""
