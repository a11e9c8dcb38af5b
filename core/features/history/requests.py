"""Requests to bring up to date what is worked out from the history."""

from ...protocol.requests import Request


class PriceCalls(Request[None]):
    """Estimate the cost of the model calls that have none."""


class UpdateIndex(Request[None]):
    """Index messages for search now, and not at the daemon's next quiet moment."""
