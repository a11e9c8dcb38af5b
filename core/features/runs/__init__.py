"""The runs that turntree starts, and pausing, resuming and ending any session."""
