"""One run's context: what is stored, plus what its messages and checkpoints have gained since."""

import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from ...agents.registry import adapter
from ...db import rows
from ...db.messages import END
from ...db.reader import Reader
from ...model.context import Command, FileAccess, RunContext, RunStatus
from ...model.records import Checkpoint, Folder, Message, Run, RunRecord, Session, short
from ...model.states import RunState
from ...text import clip, shorten
from .aggregate import BRIEF, compact_run, latest_last
from .encoding import DAMAGE, decode, encode

LONGEST_COMMAND = 500
LONGEST_DECISION = 2000

STATUSES = {
    RunState.DONE: RunStatus.COMPLETE,
    RunState.CANCELLED: RunStatus.STOPPED,
    RunState.FAILED: RunStatus.FAILED,
}

# Going back copies a conversation, and the copies of its calls are not new work.
_CALLS = """
SELECT m.*, c.agent FROM messages m JOIN conversations c ON c.id = m.conversation
WHERE m.run = ?1 AND m.role = 'call' AND m.seq > ?2
    AND (?3 IS NULL OR iif(m.subagent IS NULL, m.start < ?3, coalesce(m.at, '') <= ?4))
    AND NOT EXISTS (SELECT 1 FROM messages o WHERE o.id = m.id AND o.at IS m.at AND o.seq < m.seq)
ORDER BY m.seq
"""
# Where sessions share a folder, one's change can land in another's checkpoint.
_CHANGES = """
SELECT c.path FROM checkpoints k CROSS JOIN changes c ON c.checkpoint = k.id
WHERE k.seq > max(?3, (SELECT min(seq) - 1 FROM checkpoints WHERE run = ?1)) AND k.seq <= ?4
    AND +c.author = ?2
ORDER BY k.seq
"""
_USAGE = """
SELECT count(*), coalesce(sum(input + output + cache_read + cache_write), 0) FROM model_calls
WHERE session = ?1 AND run = ?2 AND (?3 IS NULL OR at <= ?3)
"""


class _Call(Message, frozen=True, kw_only=True):
    seq: int
    agent: str


@dataclass
class Reading:
    context: RunContext
    message_seq: int = 0
    checkpoint_seq: int = 0
    warnings: list[str] = field(default_factory=list)
    changed: bool = False
    """Whether this machine has added to what is stored."""

    def record(self) -> RunRecord:
        return RunRecord(
            run=self.context.run_id,
            session=self.context.deployed_id,
            message_seq=self.message_seq,
            checkpoint_seq=self.checkpoint_seq,
            data=encode(self.context),
        )


def started_runs(reader: Reader, session: str, after: str | None = None) -> list[Run]:
    """A session's runs in order, less any that never left the queue."""
    where = """session = ? AND started_at IS NOT NULL
               AND rowid > coalesce((SELECT rowid FROM runs WHERE id = ?), 0) ORDER BY rowid"""
    return reader.where(Run, where, session, after)


def request_of(reader: Reader, run: Run) -> str:
    """The prompt that began a run's task. A run that resumes it has another."""
    first = reader.first_where(Run, "task = ? ORDER BY rowid", run.task)
    return (first or run).prompt


def read_run(reader: Reader, run: Run, until: Checkpoint | None = None) -> Reading:
    """A run's context now, or as it stood at one of its checkpoints."""
    session = reader.get(Session, run.session)
    reading = Reading(RunContext(run_id=run.id)) if until else _stored(reader, run)
    stored, status = reading.context, STATUSES.get(run.state, RunStatus.RUNNING)
    if reading.message_seq == END:  # it came whole from another machine
        reading.context = replace(stored, status=status)
        return reading
    position, at = (until.position or END, until.created_at) if until else (None, None)

    calls = reader.query(_Call, _CALLS, run.id, reading.message_seq, position, at)
    if calls:
        root = reader.get(Folder, session.folder).root
        reading.context = _with_calls(reading.context, calls, root)
        reading.message_seq = calls[-1].seq

    latest = reader.value("SELECT max(seq) FROM checkpoints WHERE run = ?", run.id) or 0
    last = until.seq if until else latest
    changed = reader.rows(_CHANGES, run.id, run.session, reading.checkpoint_seq, last)
    reading.checkpoint_seq = max(last, reading.checkpoint_seq)

    [(turns, tokens)] = reader.rows(_USAGE, run.session, run.id, at)
    context = replace(
        reading.context,
        task_id=run.task,
        agent_type=session.agent,
        deployed_id=run.session,
        request=request_of(reader, run),
        started_at=run.started_at,
        completed_at=at or run.ended_at,
        status=RunStatus.STOPPED if until else status,
        error=None if until else run.error,
        duration=seconds_between(run.started_at, at or run.ended_at),
        turn_count=turns,
        total_tokens=tokens,
        files_modified=latest_last(
            reading.context.files_modified, (rows.text(path) for (path,) in changed)
        ),
    )
    reading.context = compact_run(context)
    reading.changed = reading.context != stored
    return reading


def seconds_between(start: str | None, end: str | None) -> float | None:
    if start is None or end is None:
        return None
    return max(0, (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())


def _stored(reader: Reader, run: Run) -> Reading:
    empty = RunContext(run_id=run.id)
    try:
        record = reader.first(RunRecord, run=run.id)
        if record is None:
            return Reading(empty)
        context = decode(RunContext, record.data, compressed=record.archived)
    except DAMAGE:
        warning = (
            f"The context of run {short(run.id)} is damaged. "
            "It was rebuilt from the messages and checkpoints that are left."
        )
        return Reading(empty, warnings=[warning])
    return Reading(context, record.message_seq, record.checkpoint_seq)


def _with_calls(context: RunContext, calls: list[_Call], root: str) -> RunContext:
    # The adapters are slow to import, and a context that is up to date needs none.
    from ...agents.base import Purpose
    from ...agents.tools import meaning_of

    accessed, commands = list(context.files_accessed), list(context.commands_executed)
    searches, decisions = list(context.searches), list(context.key_decisions)
    for call in calls:
        purpose, subjects = meaning_of(adapter(call.agent), call.tool or "", call.arguments or {})
        for subject in subjects:
            match purpose:
                case Purpose.READ | Purpose.WRITE | Purpose.EDIT:
                    path = os.path.normpath(subject).removeprefix(f"{root}/")
                    accessed.append(
                        FileAccess(path=path, operation=purpose.value, timestamp=call.at)
                    )
                case Purpose.COMMAND:
                    commands.append(
                        Command(command=shorten(subject, LONGEST_COMMAND), timestamp=call.at)
                    )
                case Purpose.SEARCH:
                    searches.append(subject)
                case Purpose.DECISION:
                    decisions.append(shorten(subject, LONGEST_DECISION))
    tools = Counter(context.tools_used) + Counter(call.tool or "unknown" for call in calls)
    return replace(
        context,
        files_accessed=tuple(accessed),
        commands_executed=tuple(commands),
        searches=tuple(searches),
        key_decisions=latest_last(decisions),
        tools_used=dict(tools.most_common()),
        last_activity=clip(f"{calls[-1].tool} {calls[-1].text.replace(f'{root}/', '')}", BRIEF),
    )
