"""Finding the step that broke a command."""
