"""Restore, undo, redo and rollback."""
