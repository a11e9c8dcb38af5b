"""What `doctor` reports."""

from enum import StrEnum, auto

from msgspec import Struct

from .errors import TurntreeError

UNPROTECTED = "unprotected"
"""The check that names files which a step could destroy for good."""


class Repair(StrEnum):
    NOTHING = auto()
    SAFELY = auto()
    """Only repairs that lose nothing and stay within the data folder."""
    FULLY = auto()


class Verdict(StrEnum):
    OK = auto()
    NOTE = auto()
    REPAIRED = auto()
    PROBLEM = auto()


class Finding(Struct, frozen=True):
    check: str
    verdict: Verdict
    message: str
    hint: str | None = None
    fix: str | None = None
    """What a full repair would do about it."""

    @property
    def advice(self) -> list[str]:
        return list(filter(None, (self.hint, self.fix and f"`turntree doctor --fix`: {self.fix}")))

    @classmethod
    def of(cls, check: str, error: TurntreeError) -> "Finding":
        hint = None if "turntree doctor" in (error.hint or "") else error.hint
        return cls(check, Verdict.PROBLEM, error.message, hint)


class Diagnosis(Struct, frozen=True):
    ok: bool
    problems: tuple[Finding, ...]
    findings: tuple[Finding, ...]
    """The result of every check, including the problems."""

    @property
    def all_clear(self) -> str:
        """What to say if there is no problem."""
        if any(each.check == UNPROTECTED for each in self.findings):
            return "Recording works, but some files are not fully protected"
        return "All is well"

    @classmethod
    def of(cls, findings: list[Finding]) -> "Diagnosis":
        problems = tuple(each for each in findings if each.verdict is Verdict.PROBLEM)
        return cls(not problems, problems, tuple(findings))
