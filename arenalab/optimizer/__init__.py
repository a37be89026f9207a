"""A smaller plan for TFLite Micro, stored in the model. Start at `optimize`."""
