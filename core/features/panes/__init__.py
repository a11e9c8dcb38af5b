"""Going to the tmux pane of an open agent."""
