"""Telling what git brought into a folder from what its user and its agents wrote.

A change is git's if it is just what a checkout, a merge or the like made. One that also discards
uncommitted work stays with whoever ran the command, so that reverting their step undoes the loss.
"""

import logging
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ..db.changes import latest_versions_by
from ..db.reader import Reader
from ..model.authors import TURNTREE
from ..model.errors import StoreError
from ..model.files import Entry
from ..objects.diff import HUGE, content, is_binary, size, texts
from ..objects.git_lines import DELETED, MERGED, REMOVED, RESET, GitLines, digest
from ..objects.snapshots import Difference, compare, entry_at
from ..objects.store import ObjectStore
from ..workspace.git_moves import BlobChange, edits_directly, git_hash, read_blobs
from .authorship import Author
from .git_activity import GitActivity

READ_BYTES = 8 << 20
"""How much is read from each repository to compare lines, where blob ids do not decide."""

_MERGING = re.compile(r"\b(merge|cherry-pick)\b")
_MARKERS = re.compile(rb"^\|{7} .*?^={7}\r?$|^(?:<{7}|>{7}) [^\n]*|^={7}\r?$", re.M | re.S)


class _Mixed(NamedTuple):
    """A change that may be only partly git's."""

    difference: Difference
    brought: list[BlobChange]
    committed: list[BlobChange]
    copied: list[BlobChange]


def credit_git(
    reader: Reader,
    store: ObjectStore,
    activities: list[GitActivity],
    checkpoint: str,
    changes: list[tuple[Difference, Author]],
    steps_own: tuple[str, str] | None,
) -> set[str]:
    """The paths that only git changed. Its lines in the others are noted for blame.

    `steps_own` is the checkpoint's base and snapshot, if other changes came before its own.
    """
    found, label = _GitChanges(store), activities[0].label
    try:
        later = {each.path: each for each in compare(store, *steps_own)} if steps_own else {}
        judged = [
            (later.get(each.path, each) if by.is_session else each, by)
            for each, by in changes
            if by.name != TURNTREE and not (each.skipped or edits_directly(label, each.path))
        ]
        left = [each for each, _ in judged]
        for activity in reversed(activities):  # an inner checkout before the one around it
            inside = [each for each in left if each.path.startswith(activity.prefix)]
            left = [each for each in left if not each.path.startswith(activity.prefix)]
            if inside and activity.may_have_written:
                found.find(activity, inside)
        # What a session merges in from its own branch or worktree is still its work.
        for session in {by.name for _, by in judged if by.is_session and _MERGING.search(label)}:
            written = latest_versions_by(reader, session)
            own = {
                each.path
                for each, by in judged
                if by.name == session and found.is_from(written.get(each.path), each)
            }
            found.paths -= own
            found.lines |= {digest(path, how=MERGED) for path in own}
        GitLines(store).save(checkpoint, found.lines)
    except StoreError as error:
        # Damage to an earlier checkpoint must not stop new ones being taken.
        logging.warning("What git changed is unknown: %s", error)
    return found.paths


@dataclass
class _GitChanges:
    store: ObjectStore
    paths: set[str] = field(default_factory=set)
    """The paths that only git changed."""
    lines: set[bytes] = field(default_factory=set)
    """Digests of the lines that git brought into the other paths, or removed from them."""

    def find(self, activity: GitActivity, changes: list[Difference]) -> None:
        """Finds nothing if the git program cannot answer."""
        brought, made, copied = map(activity.blob_changes, activity.commits())
        if brought is None or made is None or copied is None:
            return
        mixed = []
        for each in changes:
            by_git, copies = brought.get(each.path, []), copied.get(each.path, [])
            # To commit what an earlier checkpoint or commit holds is no new work.
            own = [c for c in made.get(each.path, []) if not self._is(each.old, c.new)]
            own = [c for c in own if all(c.new != copy.new for copy in copies)]
            was_clean = any(self._is(each.old, change.olds[0]) for change in by_git)
            if was_clean and not own and any(self._is(each.new, c.new) for c in by_git):
                self.paths.add(each.path)
            elif each.new and each.new.blob:
                mixed.append(_Mixed(each, by_git, own, copies))
            elif not own and any(change.new is None for change in by_git):
                self.lines.add(digest(each.path, how=DELETED))
        if mixed:
            self._compare_lines(activity, mixed)

    def _compare_lines(self, activity: GitActivity, mixed: list[_Mixed]) -> None:
        stash = activity.before.state.stash
        in_head = activity.blobs_in_head([each.difference.path for each in mixed])
        popped = stash != activity.after.state.stash or "stash" in activity.label
        stashed = activity.blob_changes(activity.stashed() if stash and popped else []) or {}
        put_back: dict[str, list[BlobChange]] = {}
        for each, _, own, _ in mixed:
            blob = in_head.get(each.path)
            is_heads = blob and not own and self._is(each.new, blob)
            put_back[each.path] = (
                [BlobChange((None,), blob)] if is_heads else stashed.get(each.path, [])
            )
        needed = {
            each.path: {b for c in (*by_git, *own, *put_back[each.path]) for b in c.blobs}
            for each, by_git, own, _ in mixed
            if by_git or put_back[each.path]
        }
        found = read_blobs(activity.root, set[str]().union(*needed.values()), HUGE, READ_BYTES)
        lines = {blob: _lines(data) for blob, data in found.items() if not is_binary(data)}
        budget = READ_BYTES
        for each, by_git, own, copies in mixed:
            if each.path not in needed or not needed[each.path] <= lines.keys():
                continue
            own_added, own_removed = map(set.difference, _net(lines, own), _net(lines, copies))
            added, removed = _net(lines, by_git)
            added, removed = added - own_added, removed - own_removed
            budget -= size(self.store, each.old) + size(self.store, each.new)
            sides = texts(self.store, each.old, each.new) if budget >= 0 else None
            if sides and _explains(*sides, added, removed):
                self.paths.add(each.path)
            else:
                back, gone = _net(lines, put_back[each.path])
                back -= own_added | added
                self.lines |= {digest(each.path, line) for line in added | back}
                self.lines |= {digest(each.path, x, REMOVED) for x in removed | gone - own_removed}
                if sides and not popped:
                    self.lines |= {digest(each.path, x, RESET) for x in back - _lines(sides[0])}

    def _is(self, entry: Entry | None, blob: str | None) -> bool:
        """Whether git's blob is this file, allowing for line endings and for SHA-256."""
        if not (entry and entry.blob and blob) or entry.blob == blob:
            return (entry.blob if entry else None) == blob
        if size(self.store, entry) > HUGE:
            return False
        data = content(self.store, entry)
        forms = {data, data.replace(b"\r\n", b"\n")}
        return any(git_hash(len(blob), b"blob", each) == blob for each in forms)

    def is_from(self, snapshot: str | None, change: Difference) -> bool:
        """Whether all that a change adds is in this snapshot's version of the file."""
        if snapshot is None or change.path not in self.paths:
            return False
        version = entry_at(self.store, snapshot, change.path)
        if (version and version.blob) == (change.new and change.new.blob):
            return True
        sides = texts(self.store, change.old, change.new)
        added = _lines(sides[1]) - _lines(sides[0]) if sides else set()
        return bool(added) and added <= _lines(content(self.store, version))


def _lines(data: bytes) -> set[bytes]:
    return set(data.splitlines())


def _net(lines: dict[str, set[bytes]], changes: list[BlobChange]) -> tuple[set[bytes], set[bytes]]:
    """The lines that any of these changes added to its parents, and removed from all of them."""
    added: set[bytes] = set()
    removed: set[bytes] = set()
    for change in changes:
        new, *olds = (lines[blob] if blob else set() for blob in (change.new, *change.olds))
        added |= new.difference(*olds)
        removed |= set.intersection(*olds) - new
    return added, removed


def _explains(old: bytes, new: bytes, added: set[bytes], removed: set[bytes]) -> bool:
    """Whether these lines account for the whole of a change, but for conflict markers."""
    unmarked = new if b"<<<<<<< " in old else _MARKERS.sub(b"\0", new)
    was, now = _lines(old), _lines(unmarked) - {b"\0"}
    return (was != now or unmarked != new) and now - was <= added and was - now <= removed
