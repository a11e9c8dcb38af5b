"""What agents have changed at a comment's lines since it was sent."""

from collections.abc import Iterator

from ...db.changes import changes_to
from ...db.checkpoints import lineage
from ...model.blame import Revision
from ...model.comments import StoredComment
from ...model.records import Run
from ...model.review import NOTHING_CHANGED
from ...text import legible_name, plural
from .placing import LATEST, Place, Placer

MOST_LINES = 200
THINNED = "The agent changed this file, in steps whose files are no longer kept."


def answer_to(placer: Placer, comment: StoredComment, now: Place, run: Run) -> str:
    """From before the first step that changed the lines, to after the last."""

    def between(before: str, after: str) -> str:
        return _describe(placer, placer.place(comment, before), placer.place(comment, after))

    steps = _agents_steps(placer, comment, now, run)
    sides = [(base, s.snapshot) for s in steps if (base := s.base or s.previous) and s.snapshot]
    if sides and between(sides[0][0], sides[-1][1]):  # the user's edits may be all of that
        start = next((before for before, after in sides if between(before, after)), None)
        end = start and next(after for before, after in sides[::-1] if between(before, after))
        if start and end and (found := between(start, end)):
            return found
    if any(step.snapshot is None for step in steps):
        return THINNED
    return NOTHING_CHANGED if run.ended_at else ""


def _agents_steps(placer: Placer, comment: StoredComment, now: Place, run: Run) -> list[Revision]:
    """Those that changed the file since the run began, and that led to the files as they are."""
    if placer.head is None:
        return []
    reach = lineage(placer.reader, placer.head)
    found = {
        each.seq: each
        for path in {now.path, *placer.names_of(comment.path)}
        for each in changes_to(placer.reader, placer.head.project, path, LATEST)
        if each.agent and each.created_at >= run.created_at
        if each.seq <= reach.get(each.branch, -1)
    }
    return [found[seq] for seq in sorted(found)]


def _describe(placer: Placer, before: Place, after: Place) -> str:
    if patch := list(_patch(placer, before, after)):
        cut = len(patch) - MOST_LINES
        return "\n".join(patch[:MOST_LINES] + [f"… and {plural(cut, 'more line')}"] * (cut > 0))
    if before.entry and not after.entry:
        return "The agent deleted the file."
    if before.at is None and before.path != after.path:
        return f"The agent renamed the file to {legible_name(after.path)}."
    differs = before.at is None and before.entry != after.entry
    return "The agent changed the file." if differs else ""


def _patch(placer: Placer, before: Place, after: Place) -> Iterator[str]:
    """The edits that change the lines, or add lines next to them."""
    if before.entry and not after.entry:
        return
    for old, new in placer.edits(before.entry, after.entry):
        if _touches(old, before.at) or (new and after.at and _touches(new, after.at)):
            for sign, lines, span in (("-", before.lines, old), ("+", after.lines, new)):
                for at in span:
                    yield sign + lines[at].rstrip(b"\r\n").decode(errors="replace")


def _touches(edit: range, at: range | None) -> bool:
    if at is None:
        return True
    if edit and at:
        return edit.start < at.stop and at.start < edit.stop
    return edit.start <= at.stop and at.start <= edit.stop
