"""The text of a file's pending hunks."""

from ...model.files import Hunk, Line
from ...objects.diff import CONTEXT, content, nearest_heading
from .contents import Contents, ended
from .pending import PendingFile, PendingHunk


def sides(contents: Contents, file: PendingFile) -> tuple[list[bytes], list[bytes]]:
    """The file's lines without its hunks, and with them. A binary file has none."""
    if file.binary:
        return [], []
    new, rows = contents.lines(file.history.now.entry), [r for h in file.hunks for r in h.rows]
    gone = iter(file.history.texts(contents, (row.line for row in rows if row.sign == "-")))
    old: list[bytes] = []
    at = 0
    for row in rows:
        old += new[at : row.new]
        at = row.new + (row.sign == "+")
        if row.sign == "-":
            old.append(next(gone))
    return ended(old + new[at:]), new


def whole_sides(contents: Contents, file: PendingFile) -> tuple[bytes | None, bytes]:
    """Of a binary file too. The old side is None if it would mix that with text."""
    history = file.history
    changed = (row.line for hunk in file.hunks for row in hunk.rows)
    old = history.texts(contents, history.if_toggled(changed))
    return contents.join(old), content(contents.store, history.now.entry)


def hunks_of(contents: Contents, file: PendingFile) -> list[Hunk]:
    old, new = sides(contents, file)
    empty = Hunk(range(0), range(0), b"", ())
    return [empty if hunk.summary else _with_context(hunk, old, new) for hunk in file.hunks]


def _with_context(hunk: PendingHunk, old: list[bytes], new: list[bytes]) -> Hunk:
    first = hunk.rows[0]
    before = min(CONTEXT, first.old, first.new)
    old_start, new_start = was, now = first.old - before, first.new - before
    lines: list[Line] = []

    def unchanged(count: int) -> None:
        nonlocal was, now
        lines.extend(Line(" ", new[now + n], was + n + 1, now + n + 1) for n in range(count))
        was, now = was + count, now + count

    for row in hunk.rows:
        unchanged(row.old - was)
        if row.sign == "-":
            lines.append(Line("-", old[was], was := was + 1, None))
        else:
            lines.append(Line("+", new[now], None, now := now + 1))
    unchanged(min(CONTEXT, len(new) - now))
    heading = nearest_heading(old[n] for n in reversed(range(first.old)))
    return Hunk(range(old_start, was), range(new_start, now), heading.rstrip(), tuple(lines))
