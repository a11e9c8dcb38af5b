"""Looking at the past: the timeline as rows, blame, and who made each change."""
