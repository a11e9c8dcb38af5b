"""The steps that added or removed a string, as `git log -S` finds commits."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from ...db.changes import snapshot_pairs
from ...db.reader import Reader
from ...model.files import Entry
from ...model.search import Hit, Query
from ...objects.diff import HUGE, content, is_binary, size
from ...objects.snapshots import compare
from ...objects.store import ObjectStore


def changes_of(
    reader: Reader,
    store: ObjectStore,
    project: str,
    string: str,
    *,
    hides: Callable[[str, Entry], object] = lambda path, entry: False,
    check: Callable[[], None] = lambda: None,
) -> Iterator[Hit]:
    """The steps that added or removed an exact string, latest first. `check` may raise to stop."""
    query, needle = Query(string), os.fsencode(string)
    if not query.words:
        return

    @cache
    def lines_with(entry: Entry | None) -> Counter[bytes]:
        """The line on which each occurrence starts."""
        data = b"" if size(store, entry) > HUGE else content(store, entry)
        data = data.replace(b"\r\n", b"\n") if b"\r" not in needle else data
        lines: Counter[bytes] = Counter()
        at = -1 if is_binary(data) else data.find(needle)
        while at >= 0:
            before = data[max(0, at - 200) : at].rpartition(b"\n")[2]
            lines[before + data[at : at + 400].partition(b"\n")[0]] += 1
            at = data.find(needle, at + len(needle))
        return lines

    for id, session, root, at, old, new in snapshot_pairs(reader, project):
        check()
        differences = compare(store, old, new)
        gone = {each.old.blob for each in differences if each.old and not each.new}
        moved = gone & {each.new.blob for each in differences if each.new and not each.old}
        for each in differences:
            only = each.old if each.new is None else each.new if each.old is None else None
            if only and only.blob in moved:
                continue
            was, now = lines_with(each.old), lines_with(each.new)
            sides = filter(None, (each.old, each.new))
            if was.total() != now.total() and not any(hides(each.path, side) for side in sides):
                added = now.total() > was.total()
                line = next(iter(now - was if added else was - now))
                yield Hit(
                    kind="added" if added else "removed",
                    text=query.excerpt(os.fsdecode(line)),
                    checkpoint=id,
                    session=session,
                    root=root,
                    at=at,
                    path=each.path,
                )
