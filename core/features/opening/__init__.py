"""Opening a session in its agent, and what a resumed agent is started with."""
