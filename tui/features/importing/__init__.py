"""Importing the sessions that agents already have."""
