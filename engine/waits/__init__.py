"""Rows, and every write on them."""
