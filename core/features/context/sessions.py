"""A session's context: the cached aggregate of its earlier runs, plus the runs since."""

from typing import NamedTuple

from msgspec.structs import replace

from ...db.checkpoints import history
from ...db.reader import Reader
from ...db.runs import earlier_runs_of_task, request_of, started_runs
from ...model.context import SessionContext
from ...model.encoded import ContextCache
from ...model.records import Checkpoint, Conversation, Kind, Run, Session
from ...text import plural
from .aggregate import add_runs, size_warnings
from .encoding import DAMAGE, decode, encode
from .prompt import prompt_for
from .runs import Reading, read_run


class SessionReading(NamedTuple):
    context: SessionContext
    warnings: list[str]
    runs: list[Reading]
    """The runs that the stored cache did not cover."""
    cache: ContextCache | None = None
    """A newer cache, if there is one to store. The latest run is left out, as it may yet grow."""


def read_session(reader: Reader, session: str) -> SessionReading:
    warnings = []
    try:
        stored = reader.first(ContextCache, session=session)
        earlier = decode(SessionContext, stored.data) if stored else None
    except DAMAGE:
        stored = earlier = None
        warnings.append("The session's cached context is damaged. It was rebuilt from its runs.")
    runs = started_runs(reader, session, stored.run if stored else None)
    readings = [read_run(reader, run) for run in runs]
    contexts = [reading.context for reading in readings]
    earlier = add_runs(earlier or _inherited(reader, runs), contexts[:-1])
    context = add_runs(earlier, contexts[-1:])
    warnings += [warning for reading in readings for warning in reading.warnings]
    conversations = reader.all(Conversation, session=session)
    if unread := max((conversation.damaged for conversation in conversations), default=0):
        warnings.append(f"{plural(unread, 'record')} of the conversation could not be read.")
    cache = None
    if len(runs) > 1:
        cache = ContextCache(session=session, run=runs[-2].id, data=encode(earlier))
    return SessionReading(context, warnings + size_warnings(context), readings, cache)


def resumption_prompt(reader: Reader, session_id: str, at: Checkpoint | None = None) -> str:
    """A prompt that describes the work so far, or up to `at`. Empty if no run had started."""
    if at is not None:
        return prompt_for(_context_at(reader, session_id, at))
    contexts = (read_session(reader, each).context for each in _lineage_of(reader, session_id))
    return prompt_for(next((each for each in contexts if each.tasks), SessionContext()))


def original_request(reader: Reader, session_id: str) -> str:
    """The prompt that began the latest task. Empty if no run has started."""
    for session in _lineage_of(reader, session_id):
        if runs := started_runs(reader, session):
            return request_of(reader, runs[-1])
    return ""


def _context_at(reader: Reader, session: str, checkpoint: Checkpoint) -> SessionContext:
    """Only the work that led to a checkpoint: nothing later, and nothing from other branches."""
    related = _lineage_of(reader, session)
    reached = {c.run: c for c in history(reader, checkpoint) if c.run and c.session in related}
    contexts = []
    for run_id, last in reached.items():
        if run := reader.find(Run, run_id):
            whole = last.kind is Kind.TURN or (run.ended_at or "~") <= last.created_at
            contexts.append(read_run(reader, run, None if whole else last).context)
    return add_runs(SessionContext(), contexts)


def _lineage_of(reader: Reader, session: str) -> list[str]:
    """A session's id and those of the sessions it was forked from, latest first."""
    related: list[str] = []
    found = reader.find(Session, session)
    while found and found.id not in related:
        related.append(found.id)
        found = reader.find(Session, found.forked_from)
    return related


def _inherited(reader: Reader, runs: list[Run]) -> SessionContext:
    """The work on a task that a session took over. Its tokens count for the earlier session."""
    if not runs:
        return SessionContext()
    before = earlier_runs_of_task(reader, runs[0])
    context = add_runs(SessionContext(), (read_run(reader, run).context for run in before))
    return replace(context, total_tokens=0, total_turns=0)
