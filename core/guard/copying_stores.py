"""Checking a guard store, and copying what can be read of one into another."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..db import guard_upkeep as queries
from ..db.guard import DamagedGuardError
from ..model.guard_log import Content, Held, LogEntry, Version
from ..text import plural
from . import files
from .files import CHUNK, digest_of, split_digests
from .store import GuardStore, WritableStore

DAMAGED = "its copy in the store was damaged"
_MOST_FAILED_READS = 2000


def find_damage(store: GuardStore) -> str | None:
    """Read every copy, and compare it with its hash. Says what is wrong, if anything is."""
    database = store.database
    with database.atomic():  # one view of a store that is in use
        if answer := queries.structural_damage(database):
            return f"SQLite reports: {answer}"
        sound = {
            digest for digest, data in queries.every_chunk(database) if digest_of(data) == digest
        }
        every = filter(None, map(database.content, queries.every_content(database)))
        suspects = [each.id for each in every if not _is_sound(store, each, sound)]
    damaged = [id for id in suspects if database.content(id)]  # or else it was dropped meanwhile
    return f"{plural(len(damaged), 'copy', 'copies')} cannot be read" if damaged else None


def _is_sound(store: GuardStore, content: Content, chunks: set[bytes]) -> bool:
    """A link changes with the user's file, so only its presence is checked."""
    if content.held is Held.CHUNKS:
        return chunks.issuperset(split_digests(content.digests))
    if content.held is Held.FILE:
        with suppress(OSError):
            return store.is_intact(content)
        return False
    return content.held is Held.DESCRIPTOR or store.file_of(content.id).exists()


class StoreCopier:
    """What is damaged is marked as lost, unless the project's file still has that part."""

    def __init__(self, source: GuardStore, target: WritableStore, root: Path) -> None:
        self._source, self._target, self._root = source, target, root
        self._copies: dict[int, int | None] = {}
        self._failed_reads = 0

    @property
    def lost(self) -> int:
        return sum(each is None for each in self._copies.values())

    def copy_log(self) -> None:
        """The target goes on from the source's marks. Its own entries must all be later."""
        database = self._target.database
        (first, latest), (own_first, own_latest) = self._source.database.marks(), database.marks()
        with self._target.atomic():
            for entry in self._readable_entries(first, latest):
                before = entry.before and self._copied(entry.path, entry.before)
                database.append(replace(entry, before=before))
            queries.set_marks(database, min(first, own_first), max(latest, own_latest))

    def copy_current_files(self) -> None:
        """Those that cannot be read are found again by the next look."""
        with self._target.atomic(), suppress(DamagedGuardError):
            for file in self._source.database.files():
                version = self._copied(file.path, file.version)
                waiting = file.waiting or version.lost == DAMAGED
                self._target.database.put_file(replace(file, version=version, waiting=waiting))

    def _readable_entries(self, after: int, until: int) -> Iterator[LogEntry]:
        try:
            yield from self._source.entries(after, until)
        except DamagedGuardError:
            self._failed_reads += 1
            if until - after > 1 and self._failed_reads < _MOST_FAILED_READS:
                yield from self._readable_entries(after, middle := (after + until) // 2)
                yield from self._readable_entries(middle, until)

    def _copied(self, path: str, version: Version) -> Version:
        if (id := version.content) is None:
            return version
        if id not in self._copies:
            self._copies[id] = None
            with suppress(DamagedGuardError), self._target.atomic():
                if content := self._source.database.content(id):
                    self._copies[id] = self._copy(path, content)
        return replace(
            version, content=self._copies[id], lost=None if self._copies[id] else DAMAGED
        )

    def _copy(self, path: str, content: Content) -> int | None:
        if content.held is Held.CHUNKS:
            digests = enumerate(split_digests(content.digests))
            return self._target.add_chunks(self._chunk(path, *each) for each in digests).id
        if content.held is Held.DESCRIPTOR or not _is_sound(self._source, content, set()):
            return None
        copy = self._target.database.add_content(content.held, content.size, content.digests)
        for suffix in ("", "-wal"):
            if os.path.exists(source := f"{self._source.file_of(content.id)}{suffix}"):
                _link_or_copy(source, f"{self._target.file_of(copy.id)}{suffix}")
        return copy.id

    def _chunk(self, path: str, number: int, digest: bytes) -> bytes:
        with suppress(DamagedGuardError):
            if (data := self._source.database.chunk(digest)) and digest_of(data) == digest:
                return data
        with suppress(OSError), files.opened(self._root / path) as descriptor:
            if digest_of(data := os.pread(descriptor, CHUNK, number * CHUNK)) == digest:
                return data
        raise DamagedGuardError(DAMAGED)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
