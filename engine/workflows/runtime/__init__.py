"""What runs that code: leases, replay and checkpoints."""
