"""The one gate for all that leaves: bundles, pushes, Markdown, patches, MCP and run context."""

from .gate import HOLDS_SECRET, LEFT_OUT, Gate
from .leaks import Leak, SecretsFoundError

__all__ = ["HOLDS_SECRET", "LEFT_OUT", "Gate", "Leak", "SecretsFoundError"]
