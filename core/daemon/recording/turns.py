"""Writing down a recorded turn, once the agent has been released."""

from dataclasses import replace

from ...agents.base import HookEvent, Moment
from ...db.tree import is_ancestor
from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.records import Anchor, Checkpoint, Conversation, Kind, Session
from ...model.states import SessionState
from ..checkpoints import Sighting, record
from ..station import Station
from .attendance import Attendee, continue_session

ACTIVE = (SessionState.RUNNING, SessionState.PAUSED)
LABELLED_CALLS = 3
SUBAGENT_LABEL = "Subagent: "


class Scribe:
    """The queued jobs for one hook. Later hooks may change the attendee before they run."""

    def __init__(self, station: Station, attendee: Attendee, anchor: Anchor | None = None) -> None:
        self._station = station
        self._daemon = station.daemon
        self._attendee = attendee
        self._then = replace(attendee)
        self._anchor = anchor

    @property
    def _session(self) -> Session:
        return self._daemon.reader.get(Session, self._attendee.session)

    async def begin_run(self, prompt: str, at: str, *, same_task: bool) -> None:
        interpreter, attendee = self._daemon.interpreter, self._attendee
        # What is in the transcript already belongs to earlier runs.
        await self._daemon.transcripts.copy(attendee, self._anchor.after if self._anchor else None)
        if attendee.driven:
            return
        await self._daemon.runs.give_way(self._session)
        attendee.session = (
            await continue_session(self._daemon, attendee.session, attendee.conversation)
        ).id
        await self.end_run(RunEvent.COMPLETE)  # a prompt can follow a prompt
        previous = interpreter.latest_run(attendee.session)
        task = previous.task if previous and same_task else None
        await interpreter.fire(
            attendee.session, SessionEvent.POST_MESSAGE, prompt=prompt, task=task, asked_at=at
        )
        await self._daemon.writer.update(
            Session, attendee.session, conversation=attendee.conversation
        )

    async def resume_run(self, at: str) -> None:
        if self._session.state not in ACTIVE:
            previous = self._daemon.interpreter.latest_run(self._attendee.session)
            await self.begin_run(previous.prompt if previous else "", at, same_task=True)

    async def end_run(self, outcome: RunEvent, error: str | None = None) -> None:
        if self._owns_a_run():
            cause = error if outcome is RunEvent.FAIL else None
            await self._daemon.interpreter.end_run(self._attendee.session, outcome, cause)

    async def end_turns_run(self, outcome: RunEvent, error: str | None) -> None:
        """A release with no hook for a failed model call only stops or exits after one."""
        ending = self._then.progress.ending
        failed = ending and ending.moment is Moment.TURN_FAILED and not ending.guessed
        if ending and failed and outcome is not RunEvent.FAIL:
            outcome, error = RunEvent.FAIL, ending.text
        await self.end_run(outcome, error)

    async def fail(self, cause: str) -> None:
        # A long pause cancels the run and ends some agents' processes, which is no failure.
        if self._owns_a_run() and self._daemon.interpreter.open_run(self._attendee.session):
            await self._daemon.interpreter.fire(
                self._attendee.session, SessionEvent.FAIL, error=cause
            )

    async def prompt(self, sighting: Sighting, text: str, inexact: bool) -> None:
        await self.checkpoint(sighting, Kind.PROMPT, text, inexact)

    async def step(self, sighting: Sighting, event: HookEvent, inexact: bool) -> None:
        calls = [call for call in event.calls if not call.read_only] or event.calls
        root = f"{self._station.root}/"
        names = [f"{call.name} {call.subject.replace(root, '')}".strip() for call in calls]
        label = "; ".join(names[:LABELLED_CALLS]) or "Background work"
        if len(names) > LABELLED_CALLS:
            label += f"; and {len(names) - LABELLED_CALLS} more"
        label = SUBAGENT_LABEL + label if event.subagent else label
        await self.checkpoint(sighting, Kind.STEP, label, inexact)

    async def turn(self, sighting: Sighting, inexact: bool) -> None:
        run = self._daemon.interpreter.latest_run(self._attendee.session)
        await self.checkpoint(sighting, Kind.TURN, run.prompt if run else "", inexact)

    async def checkpoint(
        self, sighting: Sighting, kind: Kind, label: str, inexact: bool = False
    ) -> Checkpoint:
        attendee = self._attendee
        run = self._daemon.interpreter.latest_run(attendee.session)
        await self._daemon.transcripts.follow(attendee)
        return await record(
            self._station,
            sighting,
            kind,
            label,
            attendee.session,
            run=run.id if run else None,
            conversation=attendee.conversation,
            position=self._anchor.after if self._anchor else None,
            anchor=self._anchor,
            inexact=inexact,
            compacted=self._then.compacted or self._compacted_between_runs(),
            out_of_step=self._out_of_step(),
        )

    async def keep_up(self) -> None:
        """Store what has changed about the conversation, and what its transcript has gained."""
        then, daemon = self._then, self._daemon
        stored = daemon.reader.find(Conversation, self._attendee.conversation)
        if stored is None:
            return
        pid, started = then.process or (None, None)
        if (stored.pid, stored.background) != (pid, then.background):
            await daemon.writer.update(
                Conversation, stored.id, pid=pid, pid_started=started, background=then.background
            )
            daemon.publish("agent", project=self._station.project, session=stored.session)
        await daemon.transcripts.copy(self._attendee)

    async def close(self) -> None:
        await self.keep_up()
        daemon, session = self._daemon, self._attendee.session
        daemon.transcripts.forget(self._attendee.conversation)
        used = """SELECT 1 FROM checkpoints WHERE session = ?1
                  UNION ALL SELECT 1 FROM runs WHERE session = ?1 LIMIT 1"""
        if not daemon.reader.value(used, session):
            async with daemon.writer.transaction() as write:
                await write.execute("DELETE FROM sessions WHERE id = ?", session)
            daemon.publish("session", project=self._station.project, session=session)

    def _owns_a_run(self) -> bool:
        sent = self._attendee.driven or self._attendee.session in self._daemon.runs.drives
        return self._session.state in ACTIVE and not sent

    def _compacted_between_runs(self) -> bool:
        """As by `/compact` in a process that has gone, whose hook no checkpoint followed."""
        sql = """SELECT 1 FROM conversations c JOIN checkpoints tip ON tip.id = c.tip
                 JOIN messages m ON m.conversation = c.id AND m.subagent IS NULL
                 WHERE c.id = ? AND tip.conversation = c.id AND tip.kind = 'turn'
                 AND m.start >= tip.position AND m.role = 'compaction' LIMIT 1"""
        return bool(self._daemon.reader.value(sql, self._attendee.conversation))

    def _out_of_step(self) -> bool:
        """Whether the files have been taken back past something that this conversation saw."""
        reader, conversation = self._daemon.reader, self._attendee.conversation
        tip = reader.find(Checkpoint, reader.get(Conversation, conversation).tip)
        head = self._station.head()
        if tip is None or head is None or tip.snapshot is None:
            return False
        return tip.out_of_step or not is_ancestor(reader, tip, head)
