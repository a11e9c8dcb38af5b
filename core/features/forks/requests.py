"""The request that makes a folder, which the client has filled, a fork of this project."""

from ...model.reports import Forked
from ...protocol.requests import Request


class Fork(Request[Forked]):
    target: str
    directory: str
    env: dict[str, str]
