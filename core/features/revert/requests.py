"""The request to revert or pick a piece of work."""

from ...model.reports import Restoration, Transfer
from ...protocol.requests import Request


class RevertOrPick(Request[Restoration]):
    request: Transfer
    dry_run: bool
    force: bool
    env: dict[str, str] = {}
