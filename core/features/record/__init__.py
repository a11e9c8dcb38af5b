"""Checkpoints taken on request, and the labels, pins and names in the timeline."""
