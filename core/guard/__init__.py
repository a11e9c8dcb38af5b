"""Guarding the files that no checkpoint records: ignored ones, large ones, and some outside."""
