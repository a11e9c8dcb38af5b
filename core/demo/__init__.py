"""A scratch project, recorded from a scripted agent through the real hook and store."""
