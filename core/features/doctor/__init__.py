"""Checking an installation and a project, and repairing what can be repaired."""
