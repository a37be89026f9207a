"""What a delegate is, and the two kinds that there are: XNNPACK and a user's own."""
