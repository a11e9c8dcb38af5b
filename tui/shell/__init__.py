"""The app itself: its list of features, its key map and its main screen."""
