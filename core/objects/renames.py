"""Pairing removed files with added ones.

libgit2 finds renames only between trees in a repository. A snapshot's files span several trees,
and a reader may write none, so the pairing is done here, by git's measure.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from posixpath import basename

from ..model.files import Entry, EntryKind
from .store import ObjectStore

SIMILAR = 0.5
"""The fraction of the larger file's bytes that must be in shared lines to count as a rename."""

MAX_PAIRS = 2_500
MAX_BYTES = 4 << 20
"""With `MAX_PAIRS`, the limit on similarity checks. Beyond it, only exact renames are found."""


def find_renames(
    store: ObjectStore, removed: Mapping[str, Entry], added: Mapping[str, Entry]
) -> dict[str, str]:
    """Map each renamed file's new path to its old path."""
    if not (removed and added):
        return {}
    sources = _exact(removed, added)
    gone, come = _files(removed, paired=set(sources.values())), _files(added, paired=sources)
    return sources | _similar(store, gone, come)


def _exact(removed: Mapping[str, Entry], added: Mapping[str, Entry]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for by_name in (True, False):
        used = set(sources.values())
        waiting = defaultdict(list)
        for path, entry in reversed(list(removed.items())):
            if entry.blob and path not in used:
                waiting[entry.kind, entry.blob, basename(path) if by_name else ""].append(path)
        for path, entry in added.items():
            twins = waiting.get((entry.kind, entry.blob or "", basename(path) if by_name else ""))
            if twins and path not in sources:
                sources[path] = twins.pop()
    return sources


def _files(entries: Mapping[str, Entry], paired: Container[str]) -> dict[str, str]:
    return {
        path: entry.blob
        for path, entry in entries.items()
        if entry.blob and entry.kind is EntryKind.FILE and path not in paired
    }


def _similar(store: ObjectStore, gone: dict[str, str], come: dict[str, str]) -> dict[str, str]:
    if len(gone) * len(come) <= MAX_PAIRS:
        pairs = [(old, new) for new in come for old in gone]
    else:
        named = {basename(path): path for path in gone}
        pairs = [(named[basename(new)], new) for new in come if basename(new) in named]

    budget = MAX_BYTES
    weights: dict[str, dict[bytes, int]] = {}
    sizes: dict[str, int] = {}
    scored = []
    for old, new in pairs[:MAX_PAIRS]:
        blobs = gone[old], come[new]
        sizes |= {blob: store.blob_size(blob) for blob in blobs if blob not in sizes}
        smaller, larger = sorted(sizes[blob] for blob in blobs)
        unread = [blob for blob in blobs if blob not in weights]
        cost = sum(sizes[blob] for blob in unread)
        if not smaller or smaller < larger * SIMILAR or cost > budget:
            continue
        budget -= cost
        weights |= {blob: _weigh(store.read_blob(blob)) for blob in unread}
        left, right = (weights[blob] for blob in blobs)
        shared = sum(min(left[line], right[line]) for line in left.keys() & right.keys())
        if shared >= larger * SIMILAR:
            scored.append((-shared / larger, basename(old) != basename(new), new, old))

    sources: dict[str, str] = {}
    used = set()
    for _, _, new, old in sorted(scored):
        if new not in sources and old not in used:
            sources[new] = old
            used.add(old)
    return sources


def _weigh(data: bytes) -> dict[bytes, int]:
    """How many of a file's bytes each distinct line accounts for."""
    return {line: count * (len(line) + 1) for line, count in Counter(data.splitlines()).items()}
