"""The background process: its socket, its lifetime, and the wiring of features to the engine."""
