"""Checking and repairing the installation and the store."""
