"""Copies of a checkpoint outside the user's folder, and running commands in them."""
