"""The filter for secrets and private files in all exports, pushes, MCP replies and run context."""
