"""What the real Micro refuses or gets wrong although arenalab can plan it."""
