"""Reading, comparing and editing snapshots. `listings` has their layout."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..model.errors import RefusedError
from ..model.files import Entry, EntryKind
from ..model.reports import Skipped
from ..text import legible_name
from . import listings
from .listings import Listing, Node, read_listing, read_root, write_listing, write_root
from .store import TREE_MODE, ObjectStore

SELF_IGNORED = "ignored by its own .gitignore"
"""Why a folder such as `.venv` is uncovered."""
VERSION_CONTROL = "version control's own data"
LINKED_WORKTREE = "a linked worktree"
UNREPORTED = frozenset({SELF_IGNORED, VERSION_CONTROL})
"""Paths left out for these reasons are not reported, just as ignored paths are not."""


class Difference(Struct, frozen=True):
    path: str
    old: Entry | None
    new: Entry | None
    skipped: str | None = None
    """Why the new side lacks a path that was not deleted, such as its size."""
    existed: bool = False
    """Whether a path that the old side lacks was there all the same, and was not recorded."""


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def check_path(path: str) -> None:
    """Refuse a path that is not plainly inside the root, or that enters a `.git`."""
    if "\0" in path or not {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/")):
        raise RefusedError(
            f"'{legible_name(path)}' is not a path that a checkpoint can hold.",
            "A path must lie inside the project, and outside .git.",
        )


def same(one: Entry | None, other: Entry | None) -> bool:
    """Whether two entries have the same kind, contents and mode. `private` is not compared."""
    if one is None or other is None:
        return one is other
    return (one.kind, one.blob, one.mode) == (other.kind, other.blob, other.mode)


def entry_at(store: ObjectStore, snapshot: str, path: str) -> Entry | None:
    folder, _, name = path.rpartition("/")
    return list_folder(store, snapshot, folder).get(name)


def blob_at(store: ObjectStore, snapshot: str, path: str) -> str | None:
    """A file's blob. It is far quicker than `entry_at`, as it reads no folder's other entries."""
    names = os.fsencode(path).split(b"/")
    for part in listings.FILE_PARTS:
        found = store.tree_entry(snapshot, part, *names)
        if found and found[0] != TREE_MODE:
            return found[1]
    return None


def list_folder(store: ObjectStore, snapshot: str, path: str = "") -> dict[str, Entry]:
    """A folder's entries in order of name. Empty if there is no such folder."""
    return dict(sorted(read_listing(store, _node_at(store, snapshot, path)).entries.items()))


def walk(store: ObjectStore, snapshot: str, under: str = "") -> Iterator[tuple[str, Entry]]:
    """Every entry below a folder, each folder before its contents."""

    def visit(node: Node, folder: str) -> Iterator[tuple[str, Entry]]:
        listing = read_listing(store, node)
        for name, entry in sorted(listing.entries.items()):
            yield join(folder, name), entry
            if name in listing.folders:
                yield from visit(listing.folders[name], join(folder, name))

    return visit(_node_at(store, snapshot, under), under)


def compare(
    store: ObjectStore, old: str | None, new: str | None, all_folders: bool = False
) -> list[Difference]:
    """What differs, in order of path.

    A folder that comes or goes is implied by its contents, so it is reported only if it is
    empty, or with `all_folders`.
    """
    found = []

    def visit(before: Node, after: Node, folder: str, above: str | None) -> tuple[bool, bool]:
        if before == after:
            return False, False
        left, right = listings.read_differing(store, before, after)
        for name in left.entries.keys() | right.entries.keys():
            was, now = left.entries.get(name), right.entries.get(name)
            was_node, now_node = left.folders.get(name), right.folders.get(name)
            skipped = None if now or name in left.uncovered else right.uncovered.get(name, above)
            if was_node != now_node:
                path = join(folder, name)
                had, has = visit(was_node or Node(), now_node or Node(), path, skipped)
                if not all_folders:
                    was = None if had and now_node is None else was
                    now = None if has and was_node is None else now
            if was != now and not same(was, now) and skipped != VERSION_CONTROL:
                existed = bool(not was and now and now.blob and name in left.uncovered)
                found.append(Difference(join(folder, name), was, now, skipped, existed))
        return _has_contents(left), _has_contents(right)

    visit(read_root(store, old)[0], read_root(store, new)[0], "", None)
    return sorted(found, key=lambda difference: difference.path)


def _has_contents(listing: Listing) -> bool:
    reasons = listing.uncovered.values()  # stored ones may say more after these words
    return bool(listing.entries) or any(each.startswith(LINKED_WORKTREE) for each in reasons)


def edit(
    store: ObjectStore,
    snapshot: str | None,
    changes: Mapping[str, Entry | None],
    prune: bool = True,
) -> str:
    """Write a copy of a snapshot with some paths changed. None removes a path recursively.

    Missing folders are made. With `prune`, a folder that this empties goes too, unless it is
    itself among the changes. Setting a folder keeps its contents.
    """
    for path in changes:
        check_path(path)
    with store.lock:
        node, rules = read_root(store, snapshot)
        listing = read_listing(store, node)
        _edit(store, listing, changes, prune)
        return write_root(store, write_listing(store, listing), rules)


def uncovered(store: ObjectStore, snapshot: str) -> list[Skipped]:
    """The paths that existed but were left out of a snapshot, apart from ignored ones."""

    def visit(exceptions: str | None, folder: str) -> Iterator[Skipped]:
        notes, below = listings.read_exceptions(store, exceptions)
        for name, reason in notes.uncovered.items():
            if reason not in UNREPORTED:
                yield Skipped(join(folder, name), reason)
        for name, inner in below.items():
            yield from visit(inner, join(folder, name))

    found = visit(read_root(store, snapshot)[0].exceptions, "")
    return sorted(found, key=lambda skipped: skipped.path)


def _node_at(store: ObjectStore, snapshot: str, path: str) -> Node:
    node, _ = read_root(store, snapshot)
    for name in filter(None, path.split("/")):
        node = read_listing(store, node).folders.get(name, Node())
    return node


def _edit(
    store: ObjectStore, listing: Listing, changes: Mapping[str, Entry | None], prune: bool
) -> None:
    deeper: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in changes.items():
        name, _, rest = path.partition("/")
        if rest:
            deeper[name][rest] = entry
        elif entry is None:
            listing.entries.pop(name, None)
            listing.folders.pop(name, None)
        else:
            listing.entries[name] = entry
            if entry.kind is EntryKind.FOLDER:
                listing.folders.setdefault(name, Node())
            else:
                listing.uncovered.pop(name, None)
                listing.folders.pop(name, None)

    for name, below in deeper.items():
        if name not in listing.folders:
            if not any(below.values()):
                continue
            listing.entries[name] = replace(listings.PLAIN_FOLDER, private=True)
        inner = read_listing(store, listing.folders.get(name, Node()))
        had_entries = bool(inner.entries)
        _edit(store, inner, below, prune)
        if prune and had_entries and not (inner.entries or inner.uncovered or changes.get(name)):
            del listing.entries[name], listing.folders[name]
        else:
            listing.folders[name] = write_listing(store, inner)

    for name in listing.folders.keys() & (changes.keys() | deeper.keys()):
        if listing.folders[name].files or listing.folders[name].exceptions:
            listing.entries[name] = replace(listing.entries[name], private=False)
