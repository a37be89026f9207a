"""What each of Micro's kernels asks for and accepts. `table.py` has a row for each operator."""
