"""The demo's agent. It has no model, and uses Claude Code's formats."""
