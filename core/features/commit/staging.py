"""The index after a commit: the commit's changes, with what the user had staged on top."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping, Sequence

from ...gitstate.state import Changes
from ...model.errors import RefusedError
from ...model.reports import Resolution
from ...objects.diff import is_binary, split_lines
from ...objects.merge import OVERLAP, merge_text
from ...text import some
from ...workspace.coverage import ancestors
from ..review.contents import digest
from .blobs import Blobs
from .repository import EXECUTABLE, FILE, Differences, Version

Written = Mapping[str, Container[int]]
"""By path, the digests of the lines that the work being committed has ever had."""


def index_changes(
    blobs: Blobs,
    staged: Mapping[str, str],
    committed: Differences,
    written: Written,
    renamed: Mapping[str, str],
) -> Changes:
    """Each path's present entry and its new one. Refuses if what is staged cannot be kept.

    `renamed` has the new name of each file whose rename, and nothing else, is staged.
    """
    changes: Changes = {}
    conflicts = []
    for path, (old, new) in committed.items():
        if new and path in renamed:
            path = renamed[path]
        entry = staged.get(path)
        version = _version_of(entry)
        if version == old:
            wanted = new
        elif version == new or blobs.is_working_file(path, version):
            continue  # it has all that is committed, or what has replaced that since
        elif not (wanted := _merged(blobs, old, version, new)):
            if _is_earlier_form(blobs, path, (old, version, new), written.get(path, ())):
                wanted = new
            else:
                conflicts.append(path)
        if (new_entry := entry_for(wanted)) != entry:
            changes[path] = entry, new_entry
    if conflicts := conflicts or clashes(staged, {path: new for path, (_, new) in changes.items()}):
        raise RefusedError(
            f"Nothing was committed, as what you have staged in {some(conflicts)} would conflict.",
            "Commit it, unstage it, or stage the whole file.",
        )
    return changes


def staged_renames(staged: Mapping[str, str], committed: Mapping[str, Version]) -> dict[str, str]:
    """The new name of each file that the index has unchanged under one other name."""
    added = defaultdict(list)
    for path in staged.keys() - committed.keys():
        added[_version_of(staged[path])].append(path)
    gone = [path for path in committed if path not in staged]
    counts = Counter(committed[path] for path in gone)
    return {
        p: added[committed[p]][0]
        for p in gone
        if len(added[committed[p]]) == counts[committed[p]] == 1
    }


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


def _is_earlier_form(
    blobs: Blobs, path: str, versions: Sequence[Version | None], written: Container[int]
) -> bool:
    """Whether all that is staged is being committed, or is the agent's and has been replaced."""
    contents = [blobs.content(path, each) for each in versions]
    old, staged, new = (Counter(each.lines() if each else ()) for each in contents)
    was, mode, now = (each and each.mode for each in versions)
    is_replaced = all(digest(line) in written for line in staged - old - (new - old))
    has_lines = staged != old
    return has_lines and is_replaced and not (old - staged) - (old - new) and mode in (was, now)


def _takes_back(*texts: bytes) -> bool:
    """Whether the third text undoes any of the change from the first to the second."""
    old, new, staged = (Counter(split_lines(text)) for text in texts)
    return bool((new - old) & (new - staged) or (old - new) & (staged - new))
