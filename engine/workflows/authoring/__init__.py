"""What a workflow's own code calls."""
