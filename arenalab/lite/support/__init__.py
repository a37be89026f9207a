"""What the real LiteRT refuses although arenalab can plan it."""
