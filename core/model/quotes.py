"""Short quotations of changed lines, for telling an agent what the user has rejected."""

from msgspec import Struct


class QuotedChange(Struct, frozen=True):
    path: str
    line: int | None
    """From 1, in the file as the rejection left it. None for a change to the whole file."""
    words: str
    """What was done there. It quotes nothing from a private file."""
