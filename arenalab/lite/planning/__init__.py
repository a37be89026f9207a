"""What the planner's chapters leave out: the order of ties, and decisions that are handed to the user."""
