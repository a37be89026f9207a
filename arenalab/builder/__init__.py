"""Building a graph in a few lines of Python."""
