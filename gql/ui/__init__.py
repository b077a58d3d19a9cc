"""The board and GraphiQL."""
