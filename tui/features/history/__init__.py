"""Browsing a checkpoint's files, blame, and the versions of one file."""
