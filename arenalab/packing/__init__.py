"""Packing buffers into an arena, with no graph in sight."""
