"""Secrets that the gate found, and how they are reported without revealing them."""

from msgspec import Struct

from ....model.errors import TurntreeError
from ....text import plural
from .false_positives import looks_random
from .values import Value

PRIVATE_VALUE = "Private value"


class Leak(Struct, frozen=True):
    kind: str
    hint: str
    """Enough of the secret to recognise it, but not to use it."""
    where: str
    """Where it was first seen."""
    file: str | None = None
    """The project's file that holds it. Redacting leaves that file out."""
    always_masked: bool = False
    """True for a private file's value found in text, so the user has nothing to decide."""


class SecretsFoundError(TurntreeError):
    def __init__(self, findings: tuple[Leak, ...]) -> None:
        count = sum(not leak.always_masked for leak in findings)
        super().__init__(
            f"Found {plural(count, 'possible secret')}, so nothing has left.",
            "Pass --redact to mask them and leave out the files that hold them, "
            "or --allow-secrets to send them as they are.",
        )
        self.findings = findings


def hint_of(secret: bytes) -> str:
    text = secret.decode(errors="replace").strip()
    return f"{text[: min(4, len(text) // 4)]}******"


def source_of(value: Value) -> str:
    named = value.name and not looks_random(value.name)
    return f"{value.name.decode(errors='replace')[:60] if named else 'text'} of {value.source}"
