"""Requests about whether recording works."""

from ...model.findings import Finding, Repair
from ...model.reports import Health
from ...protocol.requests import Request


class Diagnose(Request[list[Finding]]):
    repair: Repair


class CheckHealth(Request[Health]):
    catches_up = False


class NoteLaunch(Request[None]):
    """The user is starting an agent, so `doctor` can check later that it was recorded."""

    catches_up = False
    agent: str
    pid: int
