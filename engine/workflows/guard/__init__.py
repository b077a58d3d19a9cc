"""What watches workflow code as it runs, and stops it where a replay would differ or it would never wait."""
