"""Putting a rejection's changes into a few words each, for the agent."""

from collections.abc import Iterator

from ...model.files import Entry, EntryKind
from ...model.quotes import QuotedChange
from ...objects.diff import edits, split_lines, texts
from ...objects.store import ObjectStore
from ...text import clip, legible_name, plural

QUOTE_WIDTH = 80


def quote_changes(
    store: ObjectStore, paths: tuple[str, str], old: Entry | None, new: Entry | None, private: bool
) -> Iterator[QuotedChange]:
    """`paths` are the file's names before and after the rejection. `old` is the agent's version."""
    source, path = paths
    if old is None or new is None:
        yield QuotedChange(
            path, None, "the file was brought back" if new else "the file was deleted"
        )
        return
    if source != path:
        yield QuotedChange(path, None, f"its rename to {legible_name(source)} was undone")
    if old.kind is new.kind and old.mode != new.mode:
        yield QuotedChange(path, None, f"its mode is {new.mode:o} again")
    if (old.kind, old.blob) == (new.kind, new.blob):
        return
    sides = texts(store, old, new) if old.kind is new.kind is EntryKind.FILE else None
    if sides is None:
        yield QuotedChange(path, None, "the earlier version was put back")
        return
    before, after = map(split_lines, sides)
    for was, now in edits(*sides):
        moved = {"took out": before[was.start : was.stop], "put back": after[now.start : now.stop]}
        words = (f"{verb} {_quote(lines, private)}" for verb, lines in moved.items() if lines)
        yield QuotedChange(path, now.start + 1, ", and ".join(words))


def _quote(lines: list[bytes], private: bool) -> str:
    first = next((line for line in lines if line.strip()), None)
    if private or first is None:
        return plural(len(lines), "line")
    text = clip(first[: QUOTE_WIDTH * 8].decode(errors="replace"), QUOTE_WIDTH)
    return f"`{text}`" + (f" with {plural(len(lines) - 1, 'more line')}" if lines[1:] else "")
