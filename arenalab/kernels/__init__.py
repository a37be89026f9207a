"""A kernel for each operator, in a file for each family. Every module in this folder is loaded by the registry."""
