"""The request to take hunks out of the files."""

from ...model.rejections import RejectedHunk
from ...model.reports import Restoration
from ...protocol.requests import Request


class Reject(Request[Restoration]):
    hunks: tuple[RejectedHunk, ...]
    summary: str
    dry_run: bool
    force: bool
