"""A working folder: what is covered, how it is captured, and how it is restored."""
