"""What had been said at a checkpoint."""

from .pane import ConversationPane

__all__ = ["ConversationPane"]
