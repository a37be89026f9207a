"""The files that hold a model among other things: C source and bundles."""
