"""Exporting, importing, pushing and pulling sessions."""
