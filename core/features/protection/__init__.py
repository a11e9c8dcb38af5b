"""Telling what is not protected in a folder, before any harm."""
