"""Which session an id opens, and why it may not be possible. This only reads."""

import os
import shlex
from contextlib import suppress

import psutil

from ...agents.registry import adapter
from ...db.activity import open_agents
from ...db.checkpoints import latest_checkpoint
from ...db.folders import last_root
from ...db.reader import Reader
from ...db.runs import open_run
from ...model.agents import TITLES
from ...model.errors import AlreadyOpenError, NotFoundError, RefusedError, TurntreeError
from ...model.records import WATCHED, Conversation, Dispatch, Folder, Session, short
from ...model.states import FINISHED
from ...processes import command_line, tmux_pane


def going_on_as(reader: Reader, session: Session) -> Session:
    """The session or, if it has failed or ended, the one that has taken up its conversation."""
    conversation = reader.find(Conversation, session.conversation)
    if session.state in FINISHED and conversation and conversation.session != session.id:
        return reader.get(Session, conversation.session)
    return session


def why_not_open(reader: Reader, session: Session, in_use_too: bool = True) -> TurntreeError | None:
    """Without `in_use_too`, an agent that has the session already is no reason."""
    name, folder = short(session.id), reader.get(Folder, session.folder)
    if session.agent == WATCHED:
        hint = f"`turntree watch --session {name} -- CMD` carries it on."
        return RefusedError(f"Session {name} is a watched command, so it has no agent.", hint)
    if session.agent not in TITLES:
        hint = f"`turntree log --session {name}` lists its checkpoints."
        return RefusedError(f"Session {name} has no agent to open.", hint)
    if not os.path.isdir(folder.root):
        root, last = str(last_root(folder)), latest_checkpoint(reader, session.id)
        hint = f"If it was moved, run `turntree moved {shlex.quote(root)}` there."
        if last and last.snapshot:
            hint += f" `turntree fork {short(last.id)} --to DIR` goes on in a new folder."
        return NotFoundError(f"The folder of session {name}, {root}, is gone.", hint)
    return _in_use(reader, session) if in_use_too else None


def already_open(session: Session, pid: int, hint: str = "") -> AlreadyOpenError:
    places = [f"process {pid}"]
    if pane := tmux_pane(pid):
        places.append(f"tmux pane {pane.id}")
    else:
        with suppress(psutil.Error):
            places += filter(None, [psutil.Process(pid).terminal()])
    name, agent = short(session.id), TITLES[session.agent]
    return AlreadyOpenError(
        f"Session {name} is already open in {agent} ({', '.join(places)}).",
        hint or "Go on there, or quit it first.",
        session.id,
    )


def _in_use(reader: Reader, session: Session) -> TurntreeError | None:
    name, run = short(session.id), open_run(reader, session.id)
    if run and reader.find(Dispatch, run.id):
        return RefusedError(
            f"Session {name} is {session.state}, in a run that turntree started.",
            f"`turntree attach {name}` shows the run, and `turntree cancel {name}` stops it.",
        )
    current = reader.find(Conversation, session.conversation)
    for agent in open_agents(reader, session.id):
        # A server stays after its screens have closed, and any number may join it.
        if agent.pid and not adapter(agent.agent).is_server(command_line(agent.pid)):
            stale = "It has the conversation from before a restore. Quit it first."
            is_stale = current is None or current.pid is None
            return already_open(session, agent.pid, stale * is_stale)
    return None
