"""The git object store and the database."""
