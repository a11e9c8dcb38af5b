"""Requests that store what the user has accepted."""

from ...model.review import ChangedLines
from ...protocol.requests import Request


class Accept(Request[None]):
    folder: str
    decision: str
    lines: tuple[ChangedLines, ...]

    catches_up = False


class Unaccept(Request[None]):
    folder: str
    decision: str

    catches_up = False
