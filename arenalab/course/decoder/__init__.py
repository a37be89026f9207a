"""A tiny language model for the course. scripts/train_decoder.py trains it, on sentences that it makes up."""
