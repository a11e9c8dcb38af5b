"""Committing agents' changes with the user's own git, and accepting what the user commits."""
