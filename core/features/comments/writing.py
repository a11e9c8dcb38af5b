"""Checking a new comment, and noting what will find its lines again."""

from ...db.changes import changes_to
from ...model.comments import StoredComment
from ...model.errors import PATHS_HINT, NotFoundError, RefusedError
from ...model.files import Entry, EntryKind
from ...model.records import new_id, now
from ...objects.diff import size
from ...objects.snapshots import entry_at
from ...text import as_unicode, legible_name, plural
from ...workspace.names import folding_of
from ...workspace.spelling import in_snapshot
from ..access import Access
from .lines import digests_of
from .placing import LATEST, lines_of

LONGEST = 100_000
WHOLE_FILE = "Leave the lines out to comment on the whole file."


def checked_text(text: str) -> str:
    if not text.strip():
        raise RefusedError("The comment is empty.", "Say what the agent should change.")
    if "\0" in text or len(text) > LONGEST:
        raise RefusedError(f"A comment is text, of up to {LONGEST:,} characters.")
    return as_unicode(text.strip())


def new_comment(
    access: Access,
    snapshot: str,
    path: str,
    first: int | None,
    last: int | None,
    text: str,
    removed: str | None,
) -> StoredComment:
    """`removed` holds the lines that it is about, if the file no longer has them."""
    store, folder = access.store, access.folder
    assert folder is not None
    path = in_snapshot(store, snapshot, path, folding_of(access.root))
    present = entry_at(store, snapshot, path)
    entry, name = present or _last_version(access, path), legible_name(path)
    if path == "." or (entry and entry.kind is EntryKind.FOLDER):
        raise RefusedError(f"'{name}' is a folder.", "Comment on one of its files.")
    if entry is None:
        raise NotFoundError(f"There is no recorded file '{name}'.", PATHS_HINT)
    lines, quote = lines_of(store, present), removed or ""
    if first is not None and removed is not None:
        first = last = min(max(first, 1), len(lines)) or None
    elif first is not None:
        last = first if last is None else last
        if not present:
            raise RefusedError(f"'{name}' has been deleted.", WHOLE_FILE)
        if not lines and size(store, present):
            raise RefusedError(f"'{name}' is binary, or too large to read by line.", WHOLE_FILE)
        _check_range(name, first, last, len(lines))
        quote = b"".join(lines[first - 1 : last]).decode(errors="replace")
    elif last is not None:
        raise RefusedError("A range of lines needs its first line.")
    return StoredComment(
        id=new_id(),
        folder=folder.id,
        text=text,
        created_at=now(),
        path=path,
        line=first,
        last_line=last,
        digests=digests_of(lines if present else lines_of(store, entry)),
        quote="" if entry.private else quote.removesuffix("\n"),
        private=entry.private,
        on_removed=removed is not None,
    )


def _check_range(name: str, first: int, last: int, count: int) -> None:
    if min(first, last) < 1:
        raise RefusedError("Lines are numbered from 1.", WHOLE_FILE)
    if first > last:
        raise RefusedError(f"The lines {first}-{last} are in reverse.", f"Give {last}-{first}.")
    if last > count:
        raise RefusedError(f"'{name}' has {plural(count, 'line')}, so it has no line {last}.")


def _last_version(access: Access, path: str) -> Entry | None:
    """A deleted file, as it last was."""
    head = access.current()
    changes = changes_to(access.reader, access.project, path, LATEST)
    held = [head and head.snapshot, *(each.base or each.previous for each in changes[:1])]
    return next(filter(None, (entry_at(access.store, s, path) for s in held if s)), None)
