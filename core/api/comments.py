"""Comments on the files of a working folder, and sending them to an agent."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ..db.comments import sending_of
from ..db.sessions import is_in_terminal
from ..features.access import Access, AnyPath
from ..features.comments import reading, sending, writing
from ..features.comments.placing import Placer
from ..features.comments.requests import AddComment, ChangeComments, SendComments
from ..features.record.client import snapshot_of
from ..features.review.client import reviewer_of
from ..features.runs.requests import Send
from ..model.agents import TITLES
from ..model.checking import wrong
from ..model.comments import StoredComment
from ..model.errors import NotFoundError, RefusedError
from ..model.records import Conversation, Session, short
from ..model.review import Comment
from ..model.waiting import Sent, WaitingPrompt
from ..text import clip, legible_name, plural, some
from . import runs
from .access import Connected, access

LISTED = "`turntree review comments` lists them."


def read(project: Connected) -> tuple[Comment, ...]:
    """The comments, placed in the files as they are now."""
    here = access(project)
    here.catch_up()
    return reading.comments_of(here, lambda: snapshot_of(here, None))


def add(
    project: Connected,
    path: AnyPath,
    first: int | None,
    last: int | None,
    text: str,
    quote: str | None = None,
    *,
    look: bool = False,
) -> Comment:
    """With no lines, it is on the whole file. A `quote` holds lines removed next to `first`.

    The lines are those that the last review showed, if there was one, unless `look` is set.
    """
    here, text = access(project), writing.checked_text(text)
    path = here.relative(path)
    if here.current() is None:
        hint = "`turntree checkpoint` starts recording."
        raise NotFoundError(f"Nothing has been recorded in {here.root}.", hint)
    snapshot = _snapshot(here, look)
    comment = writing.new_comment(here, snapshot, path, first, last, text, quote)
    here.call(AddComment(comment))
    return _shown(here, comment.id, snapshot)


def edit(project: Connected, id: str, text: str, *, look: bool = False) -> Comment:
    """A comment that was sent becomes unsent. One that waits goes on waiting, as edited."""
    here = access(project)
    found = _find(here, id)
    _change(here, {found.id: writing.checked_text(text)})
    return _shown(here, found.id, _snapshot(here, look))


def resolve(project: Connected, ids: str | Iterable[str]) -> list[str]:
    """Delete these comments, and take them out of any prompt that waits."""
    here = access(project)
    found = dict.fromkeys(_find(here, id).id for id in ([ids] if isinstance(ids, str) else ids))
    if found:
        _change(here, found)
    return list(found)


def prompt(project: Connected, session: str | None = None) -> str:
    """The prompt that `send` would send."""
    here = access(project)
    placer, unsent = _unsent(here)
    return sending.prompt_for(here, unsent, _recipient(here, placer, unsent, session).session)


def destination(project: Connected, session: str | None = None) -> str:
    """Where `send` would send them, as a sentence."""
    here = access(project)
    placer, unsent = _unsent(here)
    to, others = _recipient(here, placer, unsent, session)
    count = plural(len(unsent), "comment")
    if to is None:
        return f"{count} will start a new {TITLES[here.config.send.agent]} session."
    how = "as a new run"
    if is_in_terminal(here.reader, to.id):
        pids = (each.pid for each in here.reader.all(Conversation, session=to.id))
        is_linked = any(here.home.link_answer(pid).exists() for pid in pids if pid)
        how = "as soon as it is idle" if is_linked else "with your next prompt"
    words = f"{count} will go to {TITLES.get(to.agent, to.agent)} {how}, in {_named(to)}."
    return words + f" {plural(others, 'other session')} wrote some of the lines." * bool(others)


def send(
    project: Connected, session: str | None = None, agent: str | None = None, **terms: Any
) -> Sent:
    """Send all the unsent comments as one prompt. `terms` are those of `runs.options`."""
    here, options = access(project), runs.options(**terms)
    placer, unsent = _unsent(here)
    to = _recipient(here, placer, unsent, session).session
    text = sending.prompt_for(here, unsent, to)
    request = Send(text, to.id if to else None, agent, options, runs.caller(), may_wait=True)
    return here.call(SendComments({each.stored.id: each.stored.text for each in unsent}, request))


def discard(project: Connected) -> None:
    """Take back the comments that wait for an open agent. They are unsent again."""
    here = access(project)
    here.catch_up()
    if not (waiting := _waiting(here, reading.stored_comments(here))):
        raise NotFoundError("No comment is waiting for an open agent.")
    for each in waiting:
        runs.discard(project, each.session, each.id)


def resolve_on(project: Connected, paths: Iterable[str]) -> None:
    """Resolve the comments that are now in or under these paths, whatever they were written on."""
    within = tuple(f"{path}/" for path in paths)
    resolve(project, [each.id for each in read(project) if f"{each.path}/".startswith(within)])


def _snapshot(here: Access, look: bool) -> str:
    return (None if look else reviewer_of(here).snapshot) or snapshot_of(here, None)


def _shown(here: Access, id: str, snapshot: str) -> Comment:
    for comment in reading.comments_of(here, lambda: snapshot):
        if comment.id == id:
            return comment
    raise NotFoundError(f"Comment {short(id)} has just been resolved.")


def _find(here: Access, name: str) -> StoredComment:
    if not (isinstance(name, str) and name):
        raise wrong("id", "a comment's id", name)
    found = [each for each in reading.stored_comments(here) if each.id.startswith(name)]
    if len(found) > 1:
        examples = some(short(each.id) for each in found)
        raise NotFoundError(f"'{name}' is ambiguous: {examples}.", "Give more of the id.")
    if not found:
        raise NotFoundError(f"There is no comment '{legible_name(name)}'.", LISTED)
    return found[0]


def _change(here: Access, texts: dict[str, str | None]) -> None:
    stored, rewritten = reading.stored_comments(here), {}
    left = [replace(c, text=text) for c in stored if (text := texts.get(c.id, c.text))]
    for waiting in _waiting(here, [each for each in stored if each.id in texts]):
        rewritten[waiting.id] = ""
        if held := [each for each in left if each.sent_in == waiting.id]:
            placed = reading.placed(reading.placer_of(here, snapshot_of(here, None)), held)
            to = here.reader.find(Session, waiting.session)
            rewritten[waiting.id] = sending.prompt_for(here, placed, to, waiting.id)
    here.call(ChangeComments(texts, rewritten))


def _waiting(here: Access, comments: Iterable[StoredComment]) -> list[WaitingPrompt]:
    found = (sending_of(here.reader, id).waiting for id in {each.sent_in for each in comments})
    return [each for each in found if isinstance(each, WaitingPrompt)]


def _unsent(here: Access) -> tuple[Placer, list[reading.Placed]]:
    here.catch_up()
    stored = reading.stored_comments(here)
    if unsent := [each for each in stored if sending_of(here.reader, each.sent_in).unsent]:
        placer = reading.placer_of(here, snapshot_of(here, None))
        return placer, reading.placed(placer, unsent)
    if stored:
        raise RefusedError("Every comment has been sent, or is waiting to go.", LISTED)
    raise RefusedError("There are no comments to send.", "`turntree review comment` adds one.")


def _recipient(
    here: Access, placer: Placer, unsent: list[reading.Placed], session: str | None
) -> sending.Recipient:
    if session is not None:
        return sending.Recipient(here.session(session))
    return sending.recipient_of(here, placer, unsent)


def _named(session: Session) -> str:
    return f"session {short(session.id)}" + f" ({clip(session.title, 40)})" * bool(session.title)
