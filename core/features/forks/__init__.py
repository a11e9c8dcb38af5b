"""Making a checkpoint a working folder of its own."""
