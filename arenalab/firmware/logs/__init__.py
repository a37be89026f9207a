"""The errors that people paste, by who prints them, and what each means for a model."""
