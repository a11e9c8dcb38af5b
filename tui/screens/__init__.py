"""Screens and dialogs. Each has a stylesheet of its name in `turntree.styles`."""
