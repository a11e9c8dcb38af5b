"""Questions about the checkpoint tree."""
