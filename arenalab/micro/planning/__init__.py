"""What the planner's chapters leave out: decisions that are handed to the user."""
