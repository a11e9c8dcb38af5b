"""What is worked out from the record afterwards: run context, costs and the search index."""
