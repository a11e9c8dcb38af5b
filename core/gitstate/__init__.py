"""Saving the state of the user's git repository, and putting it back."""
