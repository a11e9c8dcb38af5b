"""Taking one piece of work out of the files, or bringing one in."""
