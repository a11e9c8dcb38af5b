"""Widgets and dialogs. They draw what they are given, and read nothing from a project."""
