"""Laying out a diff for a pager."""
