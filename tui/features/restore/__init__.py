"""Restoring a checkpoint, undo and redo, and the preview of any change to the files."""
