"""Requests about run context and periodic checkpoints."""

from ...protocol.requests import Request


class TakePeriodicCheckpoint(Request[None]):
    session: str


class StoreContexts(Request[None]):
    """Returns once all checkpoints so far are measured, and the run contexts stored."""
