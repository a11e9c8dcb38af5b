"""Sharing sessions through bundles, git remotes and the context server."""
