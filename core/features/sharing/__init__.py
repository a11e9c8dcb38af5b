"""Taking sessions elsewhere: bundles, git remotes and the context server."""
