"""Widgets, grouped by the part of the screen that they draw."""
