"""Comparing a stored version with a file, writing it out, and saving what it is to replace."""

import errno
import os
import stat
from pathlib import Path

from msgspec.structs import replace

from ..db.guard import apply_side_files
from ..model.errors import StoreError
from ..model.files import EntryKind
from ..model.guard_log import Content, Held, Version
from ..workspace.access import status_of
from . import files
from .copier import DISK_FULL
from .files import chunks_of, is_untouched, opened, sample_of, version_of
from .store import WRITTEN_IN_PLACE, GuardStore, WritableStore


def why_lost(store: GuardStore, version: Version) -> str | None:
    if version.kind is EntryKind.FOLDER:
        return None
    if (content := store.content_of(version)) is None:
        return version.lost or "it is no longer in the store"
    if content.held is Held.CHUNKS or version.database or store.is_intact(content):
        return None
    return WRITTEN_IN_PLACE


def is_same(
    store: GuardStore, path: str, place: str, status: os.stat_result, wanted: Version
) -> bool:
    """Whether a path has a version's kind, mode and bytes. In doubt, it has not."""
    found, content = version_of(status), store.content_of(wanted)
    if (found.kind, found.mode) != (wanted.kind, wanted.mode):
        return False
    if found.kind is EntryKind.FOLDER:
        return True
    if content is None:
        return (found.size, found.mtime_ns) == (wanted.size, wanted.mtime_ns)
    current = store.current(path)
    if current and is_untouched(current, status) and current.version.size == wanted.size:
        now = store.content_of(current.version)
        if now and now.held is content.held is Held.CHUNKS and now.digests == content.digests:
            return True
    try:
        log = status_of(None, f"{place}-wal") if wanted.database else None
        if found.size != wanted.size or (log and log.st_size):
            return False
        if found.kind is EntryKind.SYMLINK:
            return os.readlink(os.fsencode(place)) == b"".join(store.read(wanted))
        if wanted.database and content.held is not Held.CHUNKS:
            if status_of(None, f"{store.file_of(content.id)}-wal"):
                return False
            wanted = replace(wanted, database=False)  # so that it is not read into memory
        with opened(place) as descriptor, open(descriptor, "rb", closefd=False) as file:
            return all(file.read(len(chunk)) == chunk for chunk in store.read(wanted))
    except (OSError, StoreError):
        return False


def write_out(store: GuardStore, version: Version, descriptor: int, place: str) -> None:
    """Fill a new, empty file, a piece at a time."""
    content = store.content_of(version)
    if not (content and version.database and content.held is not Held.CHUNKS):
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(store.read(version))
        return
    # A linked database has its log beside it, which SQLite applies to the copy.
    with store.opened(content) as source:
        _copy(source, descriptor)
    if status_of(None, log := f"{store.file_of(content.id)}-wal"):
        try:
            with opened(log) as source, open(f"{place}-wal", "xb") as copy:
                _copy(source, copy.fileno())
            apply_side_files(Path(place))
        finally:
            Path(f"{place}-wal").unlink(missing_ok=True)


def save(
    store: WritableStore, path: str, place: str, status: os.stat_result, limit: int
) -> Version:
    """Store a path byte for byte, whatever its size. Call it in an `atomic` block."""
    version = version_of(status)
    if version.kind is EntryKind.FOLDER:
        return version
    if version.kind is EntryKind.SYMLINK:
        content = store.add_chunks([os.readlink(os.fsencode(place))])
    else:
        with opened(place) as descriptor:
            if status.st_size <= limit:
                content = store.add_chunks(chunks_of(descriptor, status.st_size))
            else:
                content = _save_large(store, path, place, descriptor)
    return replace(version, content=content.id, size=content.size, lost=None)


def _save_large(store: WritableStore, path: str, place: str, descriptor: int) -> Content:
    """A link will do only if the file has no other name, through which it could be written."""
    status, current = os.fstat(descriptor), store.current(path)
    held = store.content_of(current.version) if current else None
    is_linked = bool(held and held.held is Held.LINK)
    alone = status.st_nlink == 1 + is_linked
    is_current = current and is_untouched(current, status) and not current.version.database
    if held and is_current and (held.held is Held.FILE or (is_linked and alone)):
        return held
    content = store.add_file(status.st_size, sample_of(descriptor, status.st_size))
    target = store.file_of(content.id)
    if files.reflink(descriptor, target) or (alone and files.hard_link(place, status, target)):
        return content
    if status.st_size > store.free_space():
        raise OSError(errno.ENOSPC, DISK_FULL)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with open(os.open(target, flags, stat.S_IRUSR | stat.S_IWUSR), "wb") as copy:
        _copy(descriptor, copy.fileno())
    return content


def _copy(source: int, target: int) -> None:
    with open(target, "wb", closefd=False) as file:
        file.writelines(chunks_of(source, os.fstat(source).st_size))
