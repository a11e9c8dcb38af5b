"""The demo's agent. It has no model, and borrows Claude Code's formats."""
