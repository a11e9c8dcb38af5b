"""The main screen's behaviour, one feature to a module."""
