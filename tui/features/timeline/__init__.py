"""The main screen's panes: the sessions, the timeline, and the selected row's details."""
