"""LiteRT's Python interface."""
