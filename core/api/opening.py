"""The command line that continues a session in its agent, for `open` and `turntree AGENT`."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..agents.registry import adapter
from ..agents.resumed_flags import ResumedFlags
from ..agents.syntax import Resuming
from ..db.checkpoints import UNLIKELY_BY_CHANCE, checkpoints_starting
from ..db.conversations import latest_copy, latest_in_folder
from ..db.sessions import any_session_starts
from ..features.access import Access
from ..features.opening import latest, refusals
from ..features.opening.requests import PrepareOpening
from ..features.record.client import open_folder, snapshot_of
from ..features.restore.flags import flags_for
from ..model.agents import TITLES
from ..model.errors import DaemonError, NotFoundError, RefusedError, StoreError, TurntreeError
from ..model.home import Home
from ..model.opening import Opening
from ..model.records import Checkpoint, Conversation, Folder, Session, short
from ..model.reports import OnProgress
from ..text import legible_name, plural
from .access import Connected, access

OUR_ID = re.compile("[0-9a-f]{4,16}")
"""A shorter prefix could be one of Gemini CLI's session numbers."""


class AgentCommandLine(NamedTuple):
    """What follows `turntree AGENT`, and where to run it."""

    agent: str
    arguments: Sequence[str]
    directory: Path
    notes: Sequence[str] = ()
    """Lines for the user."""


def why_not_open(project: Connected, session: str) -> TurntreeError | None:
    """It neither waits for nor starts a daemon."""
    reader = access(project).reader
    return refusals.why_not_open(reader, refusals.going_on_as(reader, reader.get(Session, session)))


def prepare_open(
    project: Connected, session: str | None, arguments: Sequence[str], progress: OnProgress
) -> AgentCommandLine:
    """Ready a session, or the folder's latest, for this process to become its agent."""
    here = access(project)
    opening = _prepare(here, _latest_session(here) if session is None else here.session(session))
    request = adapter(opening.agent).syntax.resuming_before(arguments)
    return _opened(here, opening, request, progress, with_flags=True)


def resolve_resume(agent: str, arguments: Sequence[str], progress: OnProgress) -> AgentCommandLine:
    """Turn one of our ids, or "the latest" after a restore, into the agent's own id."""
    as_given = AgentCommandLine(agent, arguments, Path.cwd())
    request = adapter(agent).syntax.resuming(arguments)
    try:
        here = open_folder(as_given.directory, Home.default())
        if request is None:
            return _begin_anew(here, as_given)
        if request.name is None:
            return _continue_restored(here, as_given, request)
        if known := latest_copy(here.reader, agent, request.name):
            flags = flags_for(here.reader, known.session, agent, here.root)
            return _with_flags_given(as_given, flags)
        if OUR_ID.fullmatch(request.name) and (session := _named(here, agent, request.name)):
            interactive = not adapter(agent).syntax.is_headless(arguments)
            return _opened(here, _prepare(here, session), request, progress, interactive)
    except (DaemonError, StoreError) as error:  # the agent must start all the same
        note = f"The agent is left to find the conversation. {error.message}"
        return as_given._replace(notes=[note] if request else [])  # the launch reports it too
    return as_given


def _latest_session(here: Access) -> Session:
    here.catch_up()
    folder = here.folder
    sessions = here.reader.all(Session, folder=folder.id) if folder else []
    if with_agent := [each for each in reversed(sessions) if each.agent in TITLES]:
        return max(with_agent, key=lambda each: each.updated_at)
    raise NotFoundError(
        "No agent has had a session in this folder.",
        "`turntree claude` starts one, and `turntree sessions --all` lists those elsewhere.",
    )


def _named(here: Access, agent: str, name: str) -> Session | None:
    """None if it is no id of ours, as it may be a name that the user gave a conversation."""
    if any_session_starts(here.reader, name):
        session = here.session(name)
        if session.agent != agent and session.agent in TITLES:
            raise RefusedError(
                f"Session {short(session.id)} is {TITLES[session.agent]}'s.",
                f"`turntree open {name}` opens it, and `turntree resume {name} --agent {agent}` "
                "hands its work over.",
            )
        return session
    if len(name) >= UNLIKELY_BY_CHANCE and checkpoints_starting(here.reader, here.project, name, 1):
        raise RefusedError(
            f"{name} is a checkpoint, not a session.",
            f"`turntree restore {name}` goes back to it, and `turntree open` then goes on there.",
        )
    return None


def _prepare(here: Access, session: Session, to_open: bool = True) -> Opening:
    request = PrepareOpening(session.id, dict(os.environ), os.getpid() if to_open else None)
    return here.client.call(request)


def _opened(
    here: Access, opening: Opening, request: Resuming, progress: OnProgress, with_flags: bool
) -> AgentCommandLine:
    agent, reader, directory = opening.agent, here.reader, Path(opening.directory)
    session = reader.get(Session, opening.session)
    there, syntax = here.at(reader.get(Folder, session.folder)), adapter(agent).syntax
    flags = flags_for(reader, session.id, agent, there.root) if with_flags else ResumedFlags(syntax)
    given = syntax.resuming_in(request, opening.conversation, directory)
    words = flags.words_beside(given)
    line = f"Opening session {short(session.id)} in {TITLES[agent]}"
    line += f", in {legible_name(opening.directory)}" * (directory != Path.cwd())
    line += f", with {shlex.join(words)}" * bool(words)
    notes = [f"{line}.", *opening.notes, *_not_kept(flags, given)]
    if count := _changed_since(there, session, progress):
        notes.append(f"{plural(count, 'file')} changed since this session left off.")
    return AgentCommandLine(agent, [*words, *given], directory, notes)


def _continue_restored(
    here: Access, given: AgentCommandLine, request: Resuming
) -> AgentCommandLine:
    here.catch_up()
    agent, reader, folder, cwd = given.agent, here.reader, here.folder, given.directory
    restored = latest.restored_last(reader, folder, agent) if folder else None
    if restored is None or not latest.applies_in(restored, agent, here.root, cwd):
        return given
    if latest.has_unrecorded_since(reader, agent, os.environ, cwd, restored.at):
        return given
    if restored.conversation is None:
        note = "The restore went back to before the first prompt, so this is a new conversation."
        return given._replace(arguments=request.of(None), notes=[note])
    opening = _prepare(here, reader.get(Session, restored.conversation.session), to_open=False)
    directory = Path(opening.directory)
    arguments = adapter(agent).syntax.resuming_in(request, opening.conversation, directory)
    note = "Continuing the restored conversation"
    note += f", in {legible_name(opening.directory)}" * (directory != cwd)
    return AgentCommandLine(agent, arguments, directory, [f"{note}."])


def _begin_anew(here: Access, given: AgentCommandLine) -> AgentCommandLine:
    """After a restore to before the first prompt, its `resume` names no conversation."""
    restored = latest.restored_last(here.reader, here.folder, given.agent) if here.folder else None
    if restored is None or restored.conversation or restored.source is None:
        return given
    flags = flags_for(here.reader, restored.source.session, given.agent, here.root)
    return _with_flags_given(given, flags)


def _with_flags_given(given: AgentCommandLine, flags: ResumedFlags) -> AgentCommandLine:
    """A restore's `resume` has the kept flags, and a program may have added its own to it."""
    arguments = flags.without_overridden(given.arguments)
    return given._replace(arguments=arguments, notes=_not_kept(flags, arguments))


def _not_kept(flags: ResumedFlags, given: Sequence[str]) -> list[str]:
    names = flags.missing_from(given)
    return [f"Not kept from the last launch: {', '.join(names)}. {flags.why}"] if names else []


def _changed_since(there: Access, session: Session, progress: OnProgress) -> int:
    from ..workspace.ignored_files import differences_between  # pygit2 is slow to import

    conversation = there.reader.find(Conversation, session.conversation)
    tip = there.reader.find(Checkpoint, conversation.tip) if conversation else None
    if conversation and tip and tip.folder != session.folder:
        tip = latest_in_folder(there.reader, conversation.id, session.folder) or tip
    if tip is None or tip.snapshot is None or tip.project != session.project:
        return 0
    return len(differences_between(there.store, tip.snapshot, snapshot_of(there, None, progress)))
