"""Blame, the history of a file, the search index and costs."""
