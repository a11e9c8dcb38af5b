"""Taking rejected hunks out of the files, at once or when the agent's turn ends."""
