"""Laying out a conversation's messages for a pager."""
