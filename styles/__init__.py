"""The app's stylesheets and themes."""
