"""LiteRT. Read `arena`, `sharing`, `planner` and `subgraph`, in that order."""
