"""Requests to take in sessions from elsewhere."""

from ...model.context import RunContext
from ...model.reports import Received
from ...protocol.requests import Request


class Receive(Request[Received]):
    """Sessions from a bundle or a remote, which the client has fetched into a staging repo."""

    staging_repo: str
    commits: list[str]


class AdoptSession(Request[str]):
    """Take up a session that only the context server knows. Answered with its id here."""

    deployment: str
    contexts: list[RunContext]
