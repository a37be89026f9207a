"""TFLite Micro: one fixed buffer, filled from both ends. Start with `allocator.py`, then `runtime.py`."""
