"""Working out which paths a shell command names, without running any of it."""
