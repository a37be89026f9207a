"""What is not about arenas: errors, sizes, checks of arguments, files and wording."""
