"""The session and run state machines. They touch no clock, disk or process."""
