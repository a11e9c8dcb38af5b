"""Following agents that run by themselves: their hooks, turns and transcripts."""
