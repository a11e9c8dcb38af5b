"""A scratch project, recorded from a scripted agent through the real hook and store."""

from .story import TROUBLE, build_demo

__all__ = ["TROUBLE", "build_demo"]
