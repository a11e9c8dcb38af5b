"""Running a shell or a command in a scratch copy of a checkpoint."""
