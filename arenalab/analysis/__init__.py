"""Questions about a plan or a run, all answered from its trace."""
