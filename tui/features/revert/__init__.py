"""Reverting or picking one step, turn or session."""
