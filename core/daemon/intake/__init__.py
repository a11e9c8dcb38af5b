"""Sessions that were recorded elsewhere: by the agent itself, or on another machine."""
