"""The diff and conversation panes, which several features show."""
