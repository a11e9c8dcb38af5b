"""Finding the first checkpoint at which a command fails."""
