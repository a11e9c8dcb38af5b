"""The one process that writes, and the way to reach it."""
