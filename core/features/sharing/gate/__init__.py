"""The filter for secrets and private files in all exports, pushes, MCP replies and run context."""

from .gate import HOLDS_SECRET, LEFT_OUT, Gate
from .leaks import Leak, SecretsFoundError

__all__ = ["HOLDS_SECRET", "LEFT_OUT", "Gate", "Leak", "SecretsFoundError"]
