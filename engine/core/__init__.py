"""Values, errors and limits: what every other package is built from."""
