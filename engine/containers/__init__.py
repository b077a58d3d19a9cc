"""Accumulators that keep their own rules: series, nesting and corrections."""
