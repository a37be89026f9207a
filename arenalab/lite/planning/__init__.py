"""What the planner's chapters leave out: the order of ties, shortcuts, and decisions that are handed to the user."""
