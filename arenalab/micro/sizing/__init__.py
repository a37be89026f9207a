"""How large the arena must be, which the real Micro cannot say."""
