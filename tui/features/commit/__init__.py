"""Making git commits from what agents changed."""
