"""LiteRT. The files here are the chapters, and the folders hold what they leave out. Read them in this order:

arena, sharing, lifetimes, planner   how one graph's tensors get their bytes
subgraph, buffers                    preparing and running one graph, and the tensors that its caller holds
runtime, calling                     a model of several graphs, and how one calls another
delegation, partitioning             handing nodes to another engine
"""
