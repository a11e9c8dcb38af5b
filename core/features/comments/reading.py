"""A folder's comments, placed in its files as they are now."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache, lru_cache, partial
from typing import NamedTuple

from ...db.checkpoints import head_of
from ...db.comments import Sending, comments_in, sending_of
from ...model.comments import StoredComment
from ...model.review import Comment
from ..access import Access
from .answers import answer_to
from .placing import Place, Placer


class Placed(NamedTuple):
    stored: StoredComment
    place: Place
    sending: Sending


def placer_of(access: Access, snapshot: str) -> Placer:
    head = head_of(access.reader, folder.id) if (folder := access.folder) else None
    return Placer(access.reader, access.store, head, snapshot)


def stored_comments(access: Access) -> list[StoredComment]:
    return comments_in(access.reader, folder.id) if (folder := access.folder) else []


def placed(placer: Placer, comments: Iterable[StoredComment]) -> list[Placed]:
    """In the order of the files and their lines."""
    found = (Placed(c, placer.place(c), sending_of(placer.reader, c.sent_in)) for c in comments)
    return sorted(found, key=lambda each: (each.place.path, each.place.numbers[0] or 0))


def comments_of(access: Access, snapshot: Callable[[], str]) -> tuple[Comment, ...]:
    """It reads files only for a comment that has changed, or once the folder has."""
    if not (stored := stored_comments(access)):
        return ()
    placer, sending = placer_of(access, snapshot()), cache(partial(sending_of, access.reader))
    known = _known((placer.snapshot, placer.head))
    keys = [(each, sending(each.sent_in)) for each in stored]
    for each, state in keys:
        if (each, state) not in known:
            known[each, state] = _shown(placer, Placed(each, placer.place(each), state))
    return tuple(sorted((known[key] for key in keys), key=lambda c: (c.path, c.line or 0)))


@lru_cache(4)
def _known(_folder_state: Hashable) -> dict[tuple[StoredComment, Sending], Comment]:
    return {}


def _shown(placer: Placer, found: Placed) -> Comment:
    stored, place, sending = found
    line, last_line = place.numbers
    return Comment(
        id=stored.id,
        path=place.path,
        line=line,
        last_line=last_line,
        text=stored.text,
        quote=stored.quote,
        gone=place.gone,
        sent=sending.run is not None,
        waiting=sending.waiting is not None,
        answer=answer_to(placer, stored, place, sending.run) if sending.run else "",
    )
