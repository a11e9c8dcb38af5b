"""Disk use, `gc`, and paths that are held out of the recording."""
