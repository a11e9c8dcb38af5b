"""A scratch project, recorded from a scripted agent through the real hook and store."""

from .story import build_demo

__all__ = ["build_demo"]
