"""What agents changed that the user has not accepted."""
