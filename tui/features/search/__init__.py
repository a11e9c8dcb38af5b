"""Searching every session of the project."""
