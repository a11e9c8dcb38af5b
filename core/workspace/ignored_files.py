"""Telling a file that became ignored from a deleted one, and one that stopped from a new one.

Snapshots do not list ignored files, so the disk is asked when such a change is first seen.
"""

import hashlib
import os
import threading
from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ..model.files import FileChange
from ..objects.diff import as_file_changes
from ..objects.notes import Notes
from ..objects.snapshots import Difference, compare
from ..objects.store import ObjectStore
from .access import status_of
from .coverage import IGNORED_THEN, PastCoverage

NOW_IGNORED = "still there, but now ignored"

_NOTE = "existed"
"""The paths that were there while ignored. As digests, so that a purge need not look here."""
_DIGEST_SIZE = 12
_WRITING = threading.Lock()


def differences_between(store: ObjectStore, old: str | None, new: str | None) -> list[Difference]:
    """Like `compare`, but a file that was only ignored on one side is neither added nor removed."""
    return corrected(store, old, new, compare(store, old, new))


def corrected(
    store: ObjectStore, old: str | None, new: str | None, differences: list[Difference]
) -> list[Difference]:
    if not (old and new and differences and (noted := _read(store))):
        return differences
    candidates = [each for each in differences if _digest(each.path) in noted]
    existed = {each.path for each in _ignored_on_one_side(store, old, new, candidates)}
    return [
        replace(each, existed=bool(each.new), skipped=None if each.new else NOW_IGNORED)
        if each.path in existed
        else each
        for each in differences
    ]


def changes_between(store: ObjectStore, old: str | None, new: str | None) -> list[FileChange]:
    return as_file_changes(store, differences_between(store, old, new))


def note_existing(
    store: ObjectStore, root: Path, old: str, taken_at: str, new: str, differences: list[Difference]
) -> None:
    """Check the result of `compare` against the disk, which `new` has just recorded."""
    then, there, absent = datetime.fromisoformat(taken_at).timestamp(), set(), set()
    for each in _ignored_on_one_side(store, old, new, differences):
        try:
            status = status_of(None, str(root / each.path))
        except OSError:
            continue  # unknown, so it is shown as git would show it
        if status and (each.old or status.st_ctime < then):
            there.add(_digest(each.path))
        elif each.old:
            absent.add(_digest(each.path))
    if there or absent:
        with _WRITING:
            noted = _read(store)
            if (now := (noted | there) - absent) != noted:
                Notes(store.path, "ignored").write(_NOTE, b"".join(sorted(now)))


def _ignored_on_one_side(
    store: ObjectStore, old: str, new: str, differences: list[Difference]
) -> Iterator[Difference]:
    coverage = cache(partial(PastCoverage, store))
    for each in differences:
        entry = each.old or each.new
        if entry and not ((each.old and each.new) or each.skipped or each.existed):
            blind = coverage(new if each.old else old).blind_spot(each.path, not entry.blob)
            if blind and blind.reason == IGNORED_THEN:
                yield each


def _read(store: ObjectStore) -> set[bytes]:
    data = Notes(store.path, "ignored").read(_NOTE) or b""
    return {data[at : at + _DIGEST_SIZE] for at in range(0, len(data), _DIGEST_SIZE)}


def _digest(path: str) -> bytes:
    return hashlib.blake2b(os.fsencode(path), digest_size=_DIGEST_SIZE).digest()
