"""Requests about whether recording works."""

from ...model.findings import Finding, Repair
from ...model.reports import Health
from ...model.status import FolderStatus
from ...protocol.requests import Request


class Diagnose(Request[list[Finding]]):
    repair: Repair


class CheckHealth(Request[Health]):
    catches_up = False


class ReadStatus(Request[FolderStatus]):
    catches_up = False
    look: bool


class TakeLaunchNotice(Request[list[str]]):
    """What is not protected, unless the user has been told. Ask after a look at the folder."""

    catches_up = False


class NoteLaunch(Request[None]):
    """The user is starting an agent, so `doctor` can check later that it was recorded."""

    catches_up = False
    agent: str
    pid: int
