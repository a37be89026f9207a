"""Changing a graph: edits as plain data, their history, and the model that they lead to."""
