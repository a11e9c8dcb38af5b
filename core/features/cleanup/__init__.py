"""Thinning, packing, deleting and purging."""
