"""Forking a checkpoint into a new folder, and comparing the forks."""
