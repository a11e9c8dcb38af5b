"""The agents that are open in any project: listing them, and ringing for them."""
