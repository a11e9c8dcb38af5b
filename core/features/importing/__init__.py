"""Importing the transcripts that agents already have."""
