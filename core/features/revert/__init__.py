"""Reverting or picking the changes of a step, a turn, a session or a fork."""
