"""What a model is, and how it is read and written."""
