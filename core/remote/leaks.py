"""What a scan for secrets found in all that is about to leave."""

from msgspec import Struct

from ..errors import TurntreeError
from ..text import plural
from . import secrets


class Leak(Struct, frozen=True):
    kind: str
    hint: str
    """The first few characters."""
    where: str
    """Where it was first seen."""


class Scan:
    """Latin-1 carries any bytes through the patterns, and back, unchanged."""

    def __init__(self) -> None:
        self._leaks: dict[str, Leak] = {}

    @property
    def leaks(self) -> tuple[Leak, ...]:
        return tuple(self._leaks.values())

    def read(self, data: bytes, where: str) -> None:
        for finding in secrets.find(data.decode("latin-1")):
            self._leaks.setdefault(finding.value, Leak(finding.kind, finding.hint, where))

    def mask(self, data: bytes) -> bytes:
        text = data.decode("latin-1")
        if not any(value in text for value in self._leaks):
            return data
        return secrets.redact(text, self._leaks).encode("latin-1")


class SecretsFoundError(TurntreeError):
    def __init__(self, findings: tuple[Leak, ...]) -> None:
        super().__init__(
            f"Found {plural(len(findings), 'possible secret')}, so nothing has left.",
            "Pass --redact to mask them, or --allow-secrets to send them as they are.",
        )
        self.findings = findings
