"""The calls that users make to plan, judge and quantize a model, with their advice."""
