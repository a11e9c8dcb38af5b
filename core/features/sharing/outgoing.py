"""An export or push that is ready to send, and its preview for the command line and the app."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...model.reports import Skipped
from ...text import legible_name, plural, some
from .gate.gate import HOLDS_SECRET, Gate


class Section(NamedTuple):
    heading: str
    rows: list[tuple[str, ...]]
    alarming: bool = False


Send = Callable[[bool], bool]
"""Takes whether to redact. Returns False if there was nothing new to send."""


class Outgoing:
    """A prepared export or push. Create it after all its content has passed the gate."""

    def __init__(
        self, gate: Gate, summary: str, destination: str, sessions: tuple[str, ...], send: Send
    ) -> None:
        self.summary, self.destination, self.sessions = summary, destination, sessions
        self.send = send
        self.findings = gate.findings()
        self.withheld = dict(gate.withheld)
        self.not_in_git = frozenset(gate.untracked)
        self.masks_instructions = gate.masked_instructions

    @property
    def undecided(self) -> int:
        """How many findings the user may redact, or send as they are."""
        return sum(not leak.always_masked for leak in self.findings)

    def left_out(self, redact: bool) -> list[Skipped]:
        flagged = {leak.file: HOLDS_SECRET for leak in self.findings if redact and leak.file}
        return [Skipped(*each) for each in sorted({**flagged, **self.withheld}.items())]

    def untracked(self, redact: bool) -> list[str]:
        """The files that will be sent, and that git does not track."""
        return sorted(self.not_in_git - {each.path for each in self.left_out(redact)})

    def sections(self, redact: bool) -> Iterator[Section]:
        if self.undecided:
            undecided = (leak for leak in self.findings if not leak.always_masked)
            rows = _legible((leak.kind, leak.hint, f"in {leak.where}") for leak in undecided)
            yield Section(f"{plural(self.undecided, 'possible secret')}:", rows, alarming=True)
        masked = [(leak.hint, f"in {leak.where}") for leak in self.findings if leak.always_masked]
        if self.masks_instructions:
            masked.insert(0, ("your own instructions to the agent", ""))
        if masked:
            yield Section("Private, and always masked:", _legible(masked))
        if left_out := self.left_out(redact):
            yield Section("Left out:", _legible((each.path, each.reason) for each in left_out))
        if untracked := self.untracked(redact):
            sure = set(self.untracked(redact=True))
            rows = _legible((path, "" if path in sure else "unless redacted") for path in untracked)
            yield Section(f"Sent, though git does not track {'them' if rows[1:] else 'it'}:", rows)
        if not self.undecided:
            yield Section(f"The scan found no {'other ' * bool(self.findings)}secrets.", [])

    def outcome(self, redact: bool) -> str:
        """The sentences on what was masked and left out, to append to the success message."""
        masked = sum(leak.always_masked or (redact and not leak.file) for leak in self.findings)
        left_out = some(each.path for each in self.left_out(redact))
        summary = f" Masked: {plural(masked, 'secret')}." if masked else ""
        return f"{summary} Left out: {left_out}." if left_out else summary


def _legible(rows: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return [tuple(map(legible_name, row)) for row in rows]
