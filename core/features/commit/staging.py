"""The index after a commit: the commit's changes, with what the user had staged on top."""

from collections import Counter
from collections.abc import Collection, Mapping

from ...gitstate.state import Changes
from ...model.errors import RefusedError
from ...model.reports import Resolution
from ...objects.diff import is_binary, split_lines
from ...objects.merge import OVERLAP, merge_text
from ...text import some
from ...workspace.coverage import ancestors
from .blobs import Blobs
from .repository import EXECUTABLE, FILE, Differences, Version


def index_changes(blobs: Blobs, staged: Mapping[str, str], committed: Differences) -> Changes:
    """Each path's present entry and its new one. Refuses if what is staged cannot be kept."""
    changes: Changes = {}
    conflicts = []
    for path, (old, new) in committed.items():
        entry = staged.get(path)
        version = _version_of(entry)
        if version == old:
            wanted = new
        elif version == new or blobs.is_working_file(path, version):
            continue  # it has all that is committed, or what has replaced that since
        elif not (wanted := _merged(blobs, old, version, new)):
            conflicts.append(path)
        if (new_entry := entry_for(wanted)) != entry:
            changes[path] = entry, new_entry
    if conflicts := conflicts or clashes(staged, {path: new for path, (_, new) in changes.items()}):
        raise RefusedError(
            f"Nothing was committed, as what you have staged in {some(conflicts)} would conflict.",
            "Commit it, unstage it, or stage the whole file.",
        )
    return changes


def entry_for(version: Version | None) -> str | None:
    return f"H {version.mode} {version.blob} 0" if version else None


def clashes(present: Collection[str], changes: Mapping[str, object | None]) -> list[str]:
    """The files that git would drop, because a new file or folder takes their name."""
    if not (added := {path for path, new in changes.items() if new and path not in present}):
        return []
    folders = {folder for path in added for folder in ancestors(path)}
    staying = (path for path in present if changes.get(path, True))
    return [path for path in staying if path in folders or not added.isdisjoint(ancestors(path))]


def _version_of(entry: str | None) -> Version | None:
    """An intent to add stages nothing."""
    return Version(*entry.split(" ")[1:3]) if entry and not entry.startswith("I") else None


def _merged(
    blobs: Blobs, old: Version | None, staged: Version | None, new: Version | None
) -> Version | None:
    """None for a conflict."""
    if not (staged and new) or {e.mode for e in (old, staged, new) if e} - {FILE, EXECUTABLE}:
        return None
    mode = new.mode if old and staged.mode == old.mode else staged.mode
    if old and old.blob in (staged.blob, new.blob):
        return Version(mode, new.blob if old.blob == staged.blob else staged.blob)
    base, mine, theirs = (blobs.stored(each.blob) if each else b"" for each in (old, staged, new))
    if any(map(is_binary, (base, mine, theirs))):
        return None
    data, cause = merge_text(base, mine, theirs, Resolution.MINE, "")
    if cause == OVERLAP and _takes_back(base, theirs, data):
        return None
    return Version(mode, blobs.add(data))


def _takes_back(*texts: bytes) -> bool:
    """Whether the third text undoes any of the change from the first to the second."""
    old, new, staged = (Counter(split_lines(text)) for text in texts)
    return bool((new - old) & (new - staged) or (old - new) & (staged - new))
