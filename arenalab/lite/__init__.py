"""LiteRT. The files here are the chapters, and the folders hold what they leave out. Read them in this order:

arena, sharing, lifetimes, planner   how one graph's tensors get their bytes
subgraph                             preparing and running one graph
runtime, calling                     a model of several graphs, and how one calls another
delegation, partitioning             handing nodes to another engine
"""
