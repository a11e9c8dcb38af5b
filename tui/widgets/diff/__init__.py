"""The diff between two snapshots."""

from .pane import DiffPane

__all__ = ["DiffPane"]
