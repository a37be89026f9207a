"""What the real LiteRT refuses or gets wrong, although arenalab can plan it."""
