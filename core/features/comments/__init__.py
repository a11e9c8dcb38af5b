"""Comments on lines and files: keeping their place, sending them, and showing the answer."""
