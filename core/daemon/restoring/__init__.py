"""Changing a user's files, and giving conversations back. `restores` is the one way in."""
