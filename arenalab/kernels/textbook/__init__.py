"""The commonest kernels as plain loops, which read and write in the reference kernels' order.

They are for reading and stepping through; a run uses the fast kernels, and tests hold the two equal. `loops.py` gives a
node its loops and `grid.py` is what they index. The other files are shown in a narrow pane, so their lines are short.
"""
