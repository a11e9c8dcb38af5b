"""The app's stylesheets and themes."""

from pathlib import Path

STYLESHEETS = Path(__file__).parent
