"""Choosing the session that gets the comments, and writing their prompt for it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ...agents.registry import adapter
from ...db.changes import changes_to
from ...db.sessions import is_in_terminal, latest_agent_session
from ...db.waiting_prompts import continuation_of, waiting_for
from ...engine.recording.added_context import can_be_added, spare_bytes
from ...model.agents import TITLES
from ...model.errors import RefusedError
from ...model.records import Session
from ..access import Access
from ..history.blame import blame
from .placing import LATEST, Placer
from .reading import Placed
from .wording import compose


class Recipient(NamedTuple):
    session: Session | None
    """None means a new one."""
    others: int = 0
    """How many other sessions wrote some of the lines."""


def recipient_of(access: Access, placer: Placer, comments: Sequence[Placed]) -> Recipient:
    """The session that most of the comments are about, or of equals the latest to work."""
    reader, votes = access.reader, Counter[Session]()
    written: dict[str, list[str | None]] = {}
    for comment in comments:
        authors = (reader.find(Session, id) for id in _authors(placer, comment, written))
        votes.update({continuation_of(reader, s) for s in authors if s and s.agent in TITLES})
    if votes:
        return Recipient(max(votes, key=lambda s: (votes[s], s.updated_at)), len(votes) - 1)
    latest = latest_agent_session(reader, folder.id if (folder := access.folder) else None)
    return Recipient(latest if latest and latest.agent in TITLES else None)


def prompt_for(
    access: Access, comments: Sequence[Placed], session: Session | None, replaces: str = ""
) -> str:
    """For an open agent, it quotes less where it would not fit beside the other waiting prompts."""
    folder = access.folder
    root = str(access.root) if session and folder and session.folder != folder.id else None
    if not (session and session.agent in TITLES):
        return compose(comments, root)
    if not (replaces or is_in_terminal(access.reader, session.id)):
        return compose(comments, root)
    agent = adapter(session.agent)
    others = [each.text for each in waiting_for(access.reader, session.id) if each.id != replaces]
    others = [each for each in others if can_be_added(agent, each)]
    return compose(comments, root, lambda text: (spare_bytes(agent, [*others, text]) or 0) >= 0)


def _authors(placer: Placer, comment: Placed, written: dict[str, list[str | None]]) -> set[str]:
    """The sessions that wrote the lines, or else the last that changed the file."""
    head, (stored, place, _) = placer.head, comment
    if head is None:
        return set()
    if place.at and not (place.gone or stored.on_removed):
        if place.path not in written:
            written[place.path] = []
            with suppress(RefusedError):  # the current checkpoint has no files to blame
                lines = blame(placer.reader, placer.store, head, place.path, placer.snapshot)
                written[place.path] = [line.session for line in lines]
        if found := set(filter(None, written[place.path][place.at.start : place.at.stop])):
            return found
    changes = changes_to(placer.reader, head.project, place.path, LATEST)
    return set([each.author for each in changes if each.agent][:1])
