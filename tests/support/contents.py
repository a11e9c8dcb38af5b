"""Snapshots made from dictionaries, with no folder behind them."""

from typing import NamedTuple

from turntree.core.model.files import Entry, EntryKind
from turntree.core.objects.snapshots import edit, walk


class Link(NamedTuple):
    target: str


class Mode(NamedTuple):
    data: bytes
    mode: int


EMPTY_FOLDER = Entry(EntryKind.FOLDER, None, 0o755)


def numbered(count, **replaced):
    """Lines `line 1` and so on. `_3="x"` replaces the third."""
    lines = (replaced.get(f"_{number}", f"line {number}") for number in range(1, count + 1))
    return "".join(f"{line}\n" for line in lines).encode()


def entry_of(store, value):
    if isinstance(value, Entry):
        return value
    if isinstance(value, Link):
        return Entry(EntryKind.SYMLINK, store.write_blob(value.target.encode()), 0o777)
    data, mode = value if isinstance(value, Mode) else (value, 0o644)
    data = data.encode() if isinstance(data, str) else data
    return Entry(EntryKind.FILE, store.write_blob(data), mode)


def snapshot_of(store, files):
    return edit(store, None, {path: entry_of(store, value) for path, value in files.items()})


def bytes_in(store, snapshot):
    return {
        path: store.read_blob(entry.blob) for path, entry in walk(store, snapshot) if entry.blob
    }
