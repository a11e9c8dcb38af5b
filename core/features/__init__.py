"""One folder for each thing that a user can do, with its requests, handlers and logic."""
