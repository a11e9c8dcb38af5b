"""One run's context: the stored record, updated with newer messages and checkpoints."""

import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from ...agents.registry import adapter
from ...db.context import Call, last_seq, new_calls, paths_changed, turns_and_tokens
from ...db.conversations import END
from ...db.reader import Reader
from ...db.runs import request_of
from ...model.context import Command, FileAccess, RunContext, RunStatus
from ...model.encoded import RunRecord
from ...model.records import Checkpoint, Folder, Run, Session, short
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


@dataclass
class Reading:
    context: RunContext
    message_seq: int = 0
    checkpoint_seq: int = 0
    warnings: list[str] = field(default_factory=list)
    changed: bool = False
    """Whether `context` differs from the stored record."""

    def record(self) -> RunRecord:
        return RunRecord(
            run=self.context.run_id,
            session=self.context.deployed_id,
            message_seq=self.message_seq,
            checkpoint_seq=self.checkpoint_seq,
            data=encode(self.context),
        )


def read_run(reader: Reader, run: Run, until: Checkpoint | None = None) -> Reading:
    """A run's context now, or as it stood at one of its checkpoints."""
    session = reader.get(Session, run.session)
    reading = Reading(RunContext(run_id=run.id)) if until else _stored(reader, run)
    stored, status = reading.context, STATUSES.get(run.state, RunStatus.RUNNING)
    if reading.message_seq == END:  # imported complete from another machine
        reading.context = replace(stored, status=status)
        return reading
    position, at = (until.position or END, until.created_at) if until else (None, None)

    calls = new_calls(reader, run.id, reading.message_seq, position, at)
    if calls:
        root = reader.get(Folder, session.folder).root
        reading.context = _with_calls(reading.context, calls, root)
        reading.message_seq = calls[-1].seq

    last = until.seq if until else last_seq(reader, run.id)
    changed = paths_changed(reader, run, reading.checkpoint_seq, last)
    reading.checkpoint_seq = max(last, reading.checkpoint_seq)

    turns, tokens = turns_and_tokens(reader, run, at)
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
        files_modified=latest_last(reading.context.files_modified, changed),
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


def _with_calls(context: RunContext, calls: list[Call], root: str) -> RunContext:
    # The adapters are slow to import, and a context that is up to date needs none.
    from ...agents.hook_events import ToolKind
    from ...agents.tools import meaning_of

    accessed, commands = list(context.files_accessed), list(context.commands_executed)
    searches, decisions = list(context.searches), list(context.key_decisions)
    for call in calls:
        purpose, subjects = meaning_of(adapter(call.agent), call.tool or "", call.arguments or {})
        for subject in subjects:
            match purpose:
                case ToolKind.READ | ToolKind.WRITE | ToolKind.EDIT:
                    path = os.path.normpath(subject).removeprefix(f"{root}/")
                    access = FileAccess(path=path, operation=purpose.value, timestamp=call.at)
                    accessed.append(access)
                case ToolKind.COMMAND:
                    command = shorten(subject, LONGEST_COMMAND)
                    commands.append(Command(command=command, timestamp=call.at))
                case ToolKind.SEARCH:
                    searches.append(subject)
                case ToolKind.DECISION:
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
