"""One adapter per agent. Nothing outside this package tells one agent from another."""
