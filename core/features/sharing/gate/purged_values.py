"""Keeping the values of purged files masked in the conversations that still hold them.

A purge removes them from the store, so the gate could no longer search for them. Instead, their
offsets in each conversation are saved, and they are read from there. No secret is stored again.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ....db import transcripts
from ....db.conversations import conversations_of_project
from ....db.reader import Reader
from ..notes import add_notes, read_notes
from ..records import pieces
from .escapes import views
from .index import ValueIndex
from .values import Kind, Value

NOTES = "purged-values.json"

_Place = tuple[str, str, int, int, int, str, str, str]
"""A conversation and its file, the start and end there, and the kind, name, lead and path."""


def note_places(reader: Reader, store: Path, project: str, values: ValueIndex) -> None:
    places: dict[tuple[str, Value], _Place] = {}
    for conversation in (each.id for each in conversations_of_project(reader, project)):
        for file in (transcripts.MAIN_FILE, *transcripts.side_files(reader, conversation)):
            offset = 0
            for piece in pieces(reader, conversation, file):
                for value, spans in values.find(views(piece, is_json=True)):
                    start, end, _ = max(spans, key=lambda span: span.end - span.start)
                    span = offset + start, offset + end
                    name, lead = value.name.decode("latin-1"), value.lead.decode("latin-1")
                    if end - start >= len(value.text):
                        place = conversation, file, *span, value.kind, name, lead, value.source
                        places.setdefault((conversation, value), place)
                offset += len(piece)
    add_notes(store / NOTES, places.values())


def noted_values(reader: Reader, store: Path, seen: set[object]) -> Iterator[Value]:
    """The purged values not yet in `seen`. Values in deleted conversations are skipped."""
    read = cache(lambda conversation, file: transcripts.read(reader, conversation, file))
    for place in read_notes(store / NOTES, _Place):
        conversation, file, start, end, kind, name, lead, path = place
        if place not in seen and (written := read(conversation, file)[start:end]):
            seen.add(place)
            about = Kind(kind), name.encode("latin-1"), lead.encode("latin-1"), path
            yield from (Value(view.text, *about) for view in views(written, is_json=False))
