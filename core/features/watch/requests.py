"""Requests about a watched command."""

from ...lifecycle.run import RunEvent
from ...model.records import Session
from ...protocol.requests import Request


class BeginWatch(Request[Session]):
    command: str
    pid: int
    session: str | None
    directory: str


class EndWatch(Request[None]):
    session: str
    outcome: RunEvent
    error: str | None
