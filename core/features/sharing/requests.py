"""Requests to import sessions from a bundle, a remote or the context server."""

from ...model.context import RunContext
from ...model.reports import Received
from ...protocol.requests import Request


class Receive(Request[Received]):
    """Sessions from a bundle or a remote, which the client has fetched into a staging repo."""

    staging_repo: str
    commits: list[str]


class AdoptSession(Request[str]):
    """Copy a session that exists only on the context server. Returns its local id."""

    deployment: str
    contexts: list[RunContext]
