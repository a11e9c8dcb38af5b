"""Taking bytes out of a guard store. The work comes in short slices, so that no hook waits long."""

import math
import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..db import guard_upkeep as queries
from ..disk import replace_file, store_errors
from ..model.guard_log import Content, Held
from .copier import OVER_BUDGET, WITHHELD, Copier
from .files import CHUNK, DIGEST_SIZE, inode_of, is_untouched, split_digests
from .store import GuardStore, WritableStore

SLICE_SECONDS = 0.03
NOT_LINKED = "no agent was open, so turntree held no link to it"
_CHUNKS_AT_ONCE, _PAGES_AT_ONCE, _OPEN_AT_ONCE = 32, 128, 16


@dataclass
class Dropping:
    """Drops earlier versions, in order, until the store takes no more than `target`."""

    queue: deque[int]
    reason: str
    ranked_at: int
    """The log's mark when they were chosen. One that a later entry uses is spared."""
    target: float = 0
    dropped: int = 0
    _emptying: int | None = None
    _unlinked: list[int] = field(default_factory=list)

    def advance(self, store: WritableStore) -> bool:
        """Whether there is more to do. Then call `free_space`."""
        database, more = store.database, False
        excess = database.stored_bytes() - self.target if self.target else math.inf
        end = time.monotonic() + SLICE_SECONDS
        with store.atomic():
            while self._emptying or (self.queue and excess > 0):
                if more and (time.monotonic() > end or len(self._unlinked) >= _OPEN_AT_ONCE):
                    break
                more = True
                if self._emptying is None:
                    id = self.queue.popleft()
                    if database.is_current(id) or queries.is_logged(database, id, self.ranked_at):
                        continue
                    self.dropped += queries.is_logged(database, id)
                    queries.take_from_log(database, id, self.reason)
                    self._emptying = id
                excess -= self._empty_some(store, database.unused_content(self._emptying))
        return more

    def free_space(self) -> None:
        """Removing a large file is slow, and happens only as its last descriptor is closed."""
        while self._unlinked:
            os.close(self._unlinked.pop())

    def _empty_some(self, store: WritableStore, content: Content | None) -> int:
        if content and content.held is Held.CHUNKS and content.size > _CHUNKS_AT_ONCE * CHUNK:
            kept = content.digests[: -_CHUNKS_AT_ONCE * DIGEST_SIZE]
            size = len(kept) // DIGEST_SIZE * CHUNK
            store.database.release_chunks(split_digests(content.digests[len(kept) :]))
            store.database.update_content(replace(content, size=size, digests=kept))
            return content.size - size
        self._emptying = None
        if content is None:
            return 0
        if content.held is not Held.CHUNKS:
            with suppress(OSError), store.opened(content) as descriptor:
                self._unlinked.append(os.dup(descriptor))
        store.remove(content, self.reason)
        return content.size


def give_back_space(store: WritableStore) -> bool:
    """Whether there is more to give back."""
    end = time.monotonic() + SLICE_SECONDS
    while queries.shrink(store.database, _PAGES_AT_ONCE):
        if time.monotonic() > end:
            return True
    store.database.compact()
    return False


def withhold(store: WritableStore, size: int) -> None:
    """Leave current copies this much less room, from now on."""
    with store_errors("note the room for guarded files"):
        replace_file(store.path / WITHHELD, str(size).encode())


def link_in_place_of_copies(copier: Copier, paths: deque[str], room: int) -> bool:
    """Give up current copies until the rest fit in `room`. Returns whether there is more to do."""
    store = copier.store
    excess = store.database.copied_bytes() - room
    end = time.monotonic() + SLICE_SECONDS
    copier.forget_room()
    while paths and excess > 0:
        with suppress(_KeptError), store.atomic():
            excess -= _link_in_place_of_copy(copier, paths.popleft())
        if time.monotonic() > end:
            return True
    return False


class _KeptError(Exception):
    """The file could not be linked, so it keeps its copy."""


def _link_in_place_of_copy(copier: Copier, path: str) -> int:
    store, database = copier.store, copier.store.database
    file = store.current(path)
    content = store.content_of(file.version) if file else None
    if not (file and content and content.held is Held.CHUNKS):
        return 0
    digests = split_digests(content.digests)
    shared = sum(queries.is_shared_chunk(database, digest) for digest in digests)
    if 2 * shared >= len(digests) or queries.is_logged(database, content.id):
        return 0  # it would free little
    store.remove(content, OVER_BUDGET)
    # A file that a running tool has changed is not linked: the copy is the only one.
    copier.link(replace(file, version=replace(file.version, content=None)))
    linked = store.current(path)
    if not (linked and (held := store.content_of(linked.version))):
        raise _KeptError
    problem = OVER_BUDGET if held.held.is_shared else None
    database.put_file(replace(linked, waiting=False, problem=problem))
    return content.size


def large_files_gone(store: GuardStore, root: str) -> tuple[bool, bool]:
    """Whether the store holds large files, and whether any of those has left its path."""
    held = queries.held_files(store.database)
    places = ((_status(root, path), inode) for path, inode, *_ in held)
    return bool(held), any(status is None or inode_of(status) != inode for status, inode in places)


def release_links(store: WritableStore, root: str) -> None:
    """While nothing watches a folder, a link would keep a deleted file's space for good.

    The next look links the files again. A link that is the only copy stays.
    """
    with store.atomic():
        for path, _, id, _ in queries.held_files(store.database):
            file, content = store.current(path), store.database.content(id)
            status = _status(root, path)
            in_place = file and status and is_untouched(file, status)
            if content and in_place and not queries.is_a_lost_version(store.database, id):
                store.remove(content, NOT_LINKED)


def _status(root: str, path: str) -> os.stat_result | None:
    with suppress(OSError):
        return os.lstat(os.path.join(root, path))
    return None
