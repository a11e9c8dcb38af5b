"""From an agent's hooks to runs, checkpoints and stored transcripts."""
