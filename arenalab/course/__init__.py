"""Example graphs, and the course that uses them."""
