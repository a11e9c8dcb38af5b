"""Reviewing what agents changed: accept, reject, comment and commit."""
