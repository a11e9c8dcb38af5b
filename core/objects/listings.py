"""How a snapshot is laid out in git objects, one folder at a time.

    files/                 a plain tree that stock git reads
    exceptions/            what that tree cannot hold
    private/               ignored files that are covered all the same
    private-exceptions/
    private-rules          which ignored files those were to be

An exceptions tree runs parallel to its files, but only to the folders that have any. Each of
those has one JSON blob named `%`, and a folder whose own name starts with `%` gets another.
Parts with nothing in them are left out, apart from `files`.
"""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ..model.errors import StoreError
from ..model.files import Entry, EntryKind
from .store import TREE_MODE, ObjectStore

FOLDER_MODE = 0o755
SYMLINK_MODE = 0o777
PLAIN_FOLDER = Entry(EntryKind.FOLDER, None, FOLDER_MODE)

_FILE, _EXECUTABLE, _SYMLINK = b"100644", b"100755", b"120000"
_USUAL_MODES = {_FILE: 0o644, _EXECUTABLE: 0o755, _SYMLINK: SYMLINK_MODE, TREE_MODE: FOLDER_MODE}
_NOTES = b"%"
_PARTS = (b"files", b"exceptions", b"private", b"private-exceptions")
FILE_PARTS = _PARTS[::2]
_PRIVATE_RULES = b"private-rules"

_Row = tuple[bytes, bytes, bytes]


class Node(NamedTuple):
    """The ids of one folder's git trees, one for each part of a snapshot."""

    files: str | None = None
    exceptions: str | None = None
    private: str | None = None
    private_exceptions: str | None = None


class PrivateRules(Struct, frozen=True, omit_defaults=True):
    keep: tuple[str, ...] = ()
    adopted: tuple[str, ...] = ()
    keeps_folders: bool = False
    """Whether `keep` reached into folders. In earlier releases it named only files."""


@dataclass(slots=True)
class Listing:
    """One folder of a snapshot: its entries, what was left out, and its ignore rules."""

    entries: dict[str, Entry] = field(default_factory=dict)
    folders: dict[str, Node] = field(default_factory=dict)
    """The contents of each entry that is a folder."""
    uncovered: dict[str, str] = field(default_factory=dict)
    """Names that no ignore rule accounts for, and why each was left out."""
    repository: bool = False
    """Whether the folder was the root of a nested repository."""
    excludes: tuple[str, ...] = ()
    """The ignore patterns that came from outside the files: global, and `info/exclude`."""
    ignores: tuple[str, ...] = ()
    """The patterns of a `.gitignore` that was not itself covered."""
    folding: tuple[bool, bool] = (False, False)
    """At the top of a repository, whether its rules ignored case and Unicode normalization."""


class _Notes(Struct, omit_defaults=True):
    modes: dict[str, int] = {}
    empty: list[str] = []
    uncovered: dict[str, str] = {}
    repository: bool = False
    excludes: tuple[str, ...] = ()
    ignores: tuple[str, ...] = ()
    ignore_case: bool = False
    ignore_form: bool = False


def read_root(store: ObjectStore, snapshot: str | None) -> tuple[Node, PrivateRules]:
    if snapshot is None:
        return Node(), PrivateRules()
    parts = {name: raw.hex() for _, name, raw in store.read_tree(snapshot)}
    if b"files" not in parts:
        raise StoreError(f"Tree {snapshot[:12]} is not a snapshot.")
    node = Node(*map(parts.get, _PARTS))
    return node, _read_json(store, parts.get(_PRIVATE_RULES), PrivateRules)


def write_root(store: ObjectStore, node: Node, rules: PrivateRules) -> str:
    node = node._replace(files=node.files or store.write_tree([]))
    parts = [
        (TREE_MODE, name, bytes.fromhex(tree))
        for name, tree in zip(_PARTS, node, strict=True)
        if tree
    ]
    if rules != PrivateRules():
        parts.append((_FILE, _PRIVATE_RULES, _write_json(store, rules)))
    return store.write_tree(parts)


def read_listing(store: ObjectStore, node: Node) -> Listing:
    return _listing(store, node, _rows(store, node.files))


def read_differing(store: ObjectStore, one: Node, other: Node) -> tuple[Listing, Listing]:
    """Read two folders for comparison. Entries that are the same in both may be omitted."""
    left, right = _rows(store, one.files), _rows(store, other.files)
    if left and right and one[1:] == other[1:]:
        left, right = list({*left}.difference(right)), list({*right}.difference(left))
    return _listing(store, one, left), _listing(store, other, right)


def _rows(store: ObjectStore, tree: str | None) -> list[_Row]:
    return store.read_tree(tree) if tree else []


def _listing(store: ObjectStore, node: Node, rows: list[_Row]) -> Listing:
    private, private_trees, private_below, _ = _read_part(
        store, _rows(store, node.private), node.private_exceptions, private=True
    )
    public, trees, below, notes = _read_part(store, rows, node.exceptions, private=False)
    entries = private | public
    folders = {
        name: Node(
            trees.get(name), below.get(name), private_trees.get(name), private_below.get(name)
        )
        for name, entry in entries.items()
        if entry.kind is EntryKind.FOLDER
    }
    folding = notes.ignore_case, notes.ignore_form
    return Listing(
        entries, folders, notes.uncovered, notes.repository, notes.excludes, notes.ignores, folding
    )


def write_listing(store: ObjectStore, listing: Listing) -> Node:
    public = _Part(
        _Notes(
            uncovered=listing.uncovered,
            repository=listing.repository,
            excludes=listing.excludes,
            ignores=listing.ignores,
            ignore_case=listing.folding[0],
            ignore_form=listing.folding[1],
        )
    )
    private = _Part(_Notes())
    plain_file, encoding = EntryKind.FILE, sys.getfilesystemencoding()
    for name, entry in listing.entries.items():
        part = private if entry.private else public
        raw_name = name.encode(encoding, "surrogateescape")
        if entry.mode == 0o644 and entry.kind is plain_file and entry.blob:
            # Nearly every entry. A large folder is rewritten while an agent waits.
            part.tree.append((_FILE, raw_name, bytes.fromhex(entry.blob)))
            continue
        if entry.blob is None:
            node = listing.folders[name]
            public.add_folder(raw_name, node.files, node.exceptions)
            private.add_folder(raw_name, node.private, node.private_exceptions)
            if not (node.private if entry.private else node.files):
                part.notes.empty.append(name)
            git_mode = TREE_MODE
        else:
            git_mode = _EXECUTABLE if entry.mode & 0o100 else _FILE
            if entry.kind is EntryKind.SYMLINK:
                git_mode = _SYMLINK
            part.tree.append((git_mode, raw_name, bytes.fromhex(entry.blob)))
        if entry.mode != _USUAL_MODES[git_mode] and git_mode != _SYMLINK:
            part.notes.modes[name] = entry.mode
    return Node(*public.write(store), *private.write(store))


class _Part:
    def __init__(self, notes: _Notes) -> None:
        self.notes = notes
        self.tree: list[_Row] = []
        self.exceptions: list[_Row] = []

    def add_folder(self, name: bytes, tree: str | None, exceptions: str | None) -> None:
        if tree:
            self.tree.append((TREE_MODE, name, bytes.fromhex(tree)))
        if exceptions:
            escaped = _NOTES + name if name.startswith(_NOTES) else name
            self.exceptions.append((TREE_MODE, escaped, bytes.fromhex(exceptions)))

    def write(self, store: ObjectStore) -> tuple[str | None, str | None]:
        if self.notes != _Notes():
            self.notes.empty.sort()
            self.exceptions.append((_FILE, _NOTES, _write_json(store, self.notes)))
        return (
            store.write_tree(self.tree) if self.tree else None,
            store.write_tree(self.exceptions) if self.exceptions else None,
        )


def _read_part(
    store: ObjectStore, rows: list[_Row], exceptions: str | None, private: bool
) -> tuple[dict[str, Entry], dict[str, str], dict[str, str], _Notes]:
    notes, below = read_exceptions(store, exceptions)
    entries, trees = {}, {}
    for name in notes.empty:
        mode = notes.modes.get(name, FOLDER_MODE) & 0o7777
        entries[name] = Entry(EntryKind.FOLDER, None, mode, private)
    for git_mode, raw_name, raw in rows:
        name = os.fsdecode(raw_name)
        if git_mode not in _USUAL_MODES:
            raise StoreError("A snapshot holds an entry that is no file, symlink or folder.")
        mode = notes.modes.get(name, _USUAL_MODES[git_mode]) & 0o7777
        if git_mode == TREE_MODE:
            entries[name] = Entry(EntryKind.FOLDER, None, mode, private)
            trees[name] = raw.hex()
        else:
            kind = EntryKind.SYMLINK if git_mode == _SYMLINK else EntryKind.FILE
            entries[name] = Entry(kind, raw.hex(), mode, private)
    if "" in entries or "/" in "".join(entries):
        odd = next(name for name in entries if not name or "/" in name)
        raise StoreError(f"A snapshot holds a name that no file can have: {odd!r}.")
    return entries, trees, below, notes


def read_exceptions(store: ObjectStore, tree: str | None) -> tuple[_Notes, dict[str, str]]:
    """A folder's notes, and its subfolders' exceptions trees, without reading its entries."""
    below = {
        os.fsdecode(name.removeprefix(_NOTES)): raw.hex() for _, name, raw in _rows(store, tree)
    }
    return _read_json(store, below.pop("", None), _Notes), below


# The standard library's JSON, unlike msgspec's, carries the surrogates in undecodable names.
def _write_json(store: ObjectStore, value: Struct) -> bytes:
    text = json.dumps(msgspec.to_builtins(value), sort_keys=True, separators=(",", ":"))
    return bytes.fromhex(store.write_blob(text.encode()))


def _read_json(store: ObjectStore, blob: str | None, kind: type[Any]) -> Any:
    try:
        return msgspec.convert(json.loads(store.read_blob(blob)), kind) if blob else kind()
    except (ValueError, msgspec.ValidationError) as error:
        raise StoreError(f"Object {blob} is not a snapshot's exceptions: {error}") from error
