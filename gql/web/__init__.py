"""What every interface shares: sign-in, bodies, errors and metrics."""
