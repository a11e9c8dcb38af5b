"""Turns an agent's hooks, in whatever order they come, into looks at the folder and turns."""

import asyncio
import os
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from ...agents.base import HookEvent, Moment, ToolCall
from ...agents.registry import adapter
from ...engine.authorship import RunningTool
from ...engine.recording.notices import notice_for
from ...lifecycle.run import RunEvent
from ...model.records import Anchor, Conversation, Mark, Session
from ...processes import agent_behind, uptime_at
from ..checkpoints import sight
from ..station import Station
from .adoptions import adopt
from .attendance import Attendee, admit, admit_driven, continue_session
from .hook_requests import WaitingHook
from .pending_hooks import PendingHooks
from .progress import TurnProgress
from .strays import Strays
from .turns import Scribe
from .unreported import (
    cut_short_by_a_prompt,
    notice_unreported,
    unreported_prompt,
    wait_for_transcript,
)

if TYPE_CHECKING:
    from ..services import Daemon

OUTCOMES = {
    Moment.TURN_ENDED: RunEvent.COMPLETE,
    Moment.INTERRUPTED: RunEvent.CANCEL,
    Moment.CLOSED: RunEvent.CANCEL,
    Moment.TURN_FAILED: RunEvent.FAIL,
}
# Agents write their records after the hook, and say nothing when they die.
POLL_SECONDS = 0.3
POLLS_AFTER_WORK = 10


class Recorder:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._attendees: dict[tuple[str, str], Attendee] = {}
        self.strays = Strays()
        self.pending = PendingHooks()
        self._admitting = asyncio.Lock()
        self._polls_left = 0
        self._poller: asyncio.Task[None] | None = None

    def attendees(self, folder: str | None = None) -> list[Attendee]:
        return [a for a in self._attendees.values() if folder in (None, a.folder)]

    def attendee(self, agent: str, native_id: str) -> Attendee | None:
        return self._attendees.get((agent, native_id))

    def working(self) -> bool:
        return self._agent_at_work() or bool(self.strays.running())

    def readmit(self, conversation: Conversation) -> None:
        """Take up a conversation that was open under an earlier daemon."""
        attendee = Attendee.of(conversation, self._daemon.reader.get(Session, conversation.session))
        self._attendees[attendee.agent, attendee.native_id] = attendee
        self._poll_for_a_while()

    async def hear(self, event: HookEvent, hook: WaitingHook) -> None:
        with self.pending.handling(event, hook) as pending:
            attendee = await self._attendee_for(hook, event)
            station = await self._daemon.stations.of(attendee.folder)
            pending.root = station.root
            await self._handle(station, attendee, event, hook)

    async def _handle(
        self, station: Station, attendee: Attendee, event: HookEvent, hook: WaitingHook
    ) -> None:
        if attendee.process is None or event.moment in (Moment.OPENED, Moment.PROMPT):
            attendee.process = agent_behind(hook.parent_pid) or attendee.process
        if event.moment is not Moment.OPENED:  # its path may be that of a file never written
            attendee.transcript = event.transcript or attendee.transcript
        if event.background is not None:
            attendee.background = event.background
        if event.moment in (Moment.OPENED, Moment.COMPACTING):
            attendee.compacted |= event.moment is Moment.COMPACTING
            hook.release()  # nothing depends on the files at this moment
        if event.replied:
            await wait_for_transcript(attendee)
        async with station.lock:
            try:
                await self._react(station, attendee, event, hook)
            finally:
                self._note_background(station, attendee)
                station.later(Scribe(station, attendee).keep_up)
                station.caught_up.set()
        self._poll_for_a_while()

    async def catch_up(self, folder: str | None = None) -> None:
        """Copy what agents have written since their hooks, and notice those that have gone."""
        for attendee in self.attendees(folder):
            gone = attendee.gone
            if gone or self._daemon.transcripts.behind(attendee):
                station = await self._daemon.stations.of(attendee.folder)
                station.later(Scribe(station, attendee).keep_up)
                await station.drain()
            await notice_unreported(self._daemon, attendee)
            if gone:
                await self._see_off(station, attendee)
                await station.drain()

    async def see_off(self, session: str) -> None:
        """Keep what is left to keep of an agent that turntree ran, now that it has gone."""
        station = await self._daemon.stations.of(self._daemon.reader.get(Session, session).folder)
        async with station.lock:  # a hook that was under way has been heard
            leaving = [a for a in self.attendees() if a.session == session and a.driven]
        for attendee in leaving:
            await self._see_off(station, attendee)
        await station.drain()

    async def conclude(self, attendee: Attendee) -> None:
        """turntree has ended a turn of the user's own agent, which calls no hook to say so."""
        station = await self._daemon.stations.of(attendee.folder)
        async with station.exclusive():
            scribe = self.scribe(station, attendee, Mark.TURN_END)
            was_working, attendee.working, attendee.background = attendee.working, False, False
            await station.look()
            if was_working or station.ledger.changed_by(attendee.session):
                await scribe.turn(sight(station), inexact=False)
            station.ledger.forget(attendee.session)

    async def copy_transcripts(self, session: str) -> None:
        for attendee in self.attendees():
            if attendee.session == session:
                await self._daemon.transcripts.copy(attendee)

    def _agent_at_work(self) -> bool:
        return any(a.process and (a.working or a.background) for a in self._attendees.values())

    async def _attendee_for(self, hook: WaitingHook, event: HookEvent) -> Attendee:
        agent = hook.agent
        key = agent, event.native_id
        attendee = self._attendees.get(key)
        if attendee and event.moment not in (Moment.OPENED, Moment.PROMPT):
            return attendee
        async with self._admitting:
            attendee = self._attendees.get(key)
            if attendee and attendee.gone:
                station = await self._daemon.stations.of(attendee.folder)
                await self._see_off(station, attendee)
                await station.drain()
            if drive := self._daemon.runs.claim(hook.parent_pid):
                self._attendees[key] = await admit_driven(self._daemon, drive.session.id, event)
            elif key not in self._attendees:
                self._attendees[key] = await admit(self._daemon, agent, event)
            attendee = self._attendees[key]
            if event.moment is Moment.PROMPT and not attendee.driven:
                session = await continue_session(
                    self._daemon, attendee.session, attendee.conversation
                )
                attendee.session = session.id
            return attendee

    async def _react(
        self, station: Station, attendee: Attendee, event: HookEvent, hook: WaitingHook
    ) -> None:
        if prompt := await unreported_prompt(self._daemon, attendee, event):
            asked = replace(event, moment=Moment.PROMPT, text=prompt.text)
            await self._begin_turn(station, attendee, asked, hook, prompt.start)
            hook.notice = b""  # it is in the form that only a prompt's hook takes
        match event.moment:
            case Moment.OPENED:
                await station.look()
            case Moment.PROMPT if attendee.working and event.turn and event.turn == attendee.turn:
                attendee.progress.queue_prompt(event.text, datetime.fromisoformat(hook.arrived_at))
            case Moment.PROMPT:
                await self._begin_turn(station, attendee, event, hook)
            case Moment.BEFORE_TOOL:
                self._resume_work(station, attendee, event, hook.arrived_at)
                await self._begin_step(station, attendee, event, hook)
            case Moment.AFTER_TOOLS | Moment.SUBAGENT_ENDED:
                await self._end_step(station, attendee, event, hook)
            case Moment.TURN_ENDED | Moment.INTERRUPTED | Moment.TURN_FAILED | Moment.CLOSED:
                await self.end_turn(station, attendee, event.moment, event.text, hook)

    async def _begin_turn(
        self,
        station: Station,
        attendee: Attendee,
        event: HookEvent,
        hook: WaitingHook,
        written: int | None = None,
    ) -> None:
        """`written` is where the prompt starts, if it is in the transcript already."""
        start = _size(attendee) if written is None else written
        began = datetime.fromisoformat(hook.arrived_at)
        progress = TurnProgress(began, event.turn, start, event.text)
        if not event.synthetic and cut_short_by_a_prompt(attendee):
            await self.end_turn(station, attendee, Moment.INTERRUPTED, "", hook)
            progress.awaited_prompt, progress.cut_another_short = _size(attendee), True
        attendee.progress = progress
        if not (attendee.working or attendee.background):
            attendee.busy_since = uptime_at(hook.arrived_at)
        attendee.turn, attendee.working = event.turn, True
        reader, head = self._daemon.reader, station.head()
        if head and (notice := notice_for(reader, head, attendee.session, attendee.prompted_at)):
            hook.notice = adapter(hook.agent).notice(notice)
        scribe = self.scribe(station, attendee, Mark.BEFORE_PROMPT, written=written)
        attendee.fences.append(_size(attendee) if written is None else written)
        station.later(
            partial(scribe.begin_run, event.text, hook.arrived_at, same_task=event.synthetic)
        )
        station.later(attendee.lift_fence)
        # The agent has gone on during an earlier look, which may alone hold what it has deleted.
        if not (hook.raced and station.looked_at > hook.arrived_at):
            await station.look()
        station.ledger.end(attendee.session, None)
        sighting, inexact = sight(station), hook.raced
        attendee.prompted_at = sighting.at
        station.later(lambda: scribe.prompt(sighting, event.text, inexact))

    def _resume_work(self, station: Station, attendee: Attendee, event: HookEvent, at: str) -> None:
        """Tools can follow a turn's end, as when a hook of the user's sends the agent back."""
        if not attendee.working and event.subagent is None:
            attendee.working = True
            attendee.turn = event.turn or attendee.turn
            attendee.progress = TurnProgress(datetime.fromisoformat(at))
            station.later(partial(Scribe(station, attendee).resume_run, at))
        if event.subagent is None:
            attendee.progress.begin_tool(event.turn, event.calls[-1].id if event.calls else None)

    async def _begin_step(
        self, station: Station, attendee: Attendee, event: HookEvent, hook: WaitingHook
    ) -> None:
        tools = [_running(station, attendee, event, call) for call in event.calls]

        def allow_for_a_race() -> None:
            """Past the deadline the tools have started, so what was seen may be their work."""
            for tool in tools if hook.raced else ():
                station.ledger.begin(replace(tool, announced=False))

        await station.look(when_read=allow_for_a_race)
        await adopt(station, [edit for call in event.calls for edit in call.edits])
        for tool in tools:
            station.ledger.begin(tool)

    async def _end_step(
        self, station: Station, attendee: Attendee, event: HookEvent, hook: WaitingHook
    ) -> None:
        ledger, session = station.ledger, attendee.session
        begun = any((t.session, t.subagent) == (session, event.subagent) for t in ledger.tools)
        if event.moment is Moment.AFTER_TOOLS and not begun:
            ledger.begin(RunningTool(session, event.subagent, None, None, announced=False))
        ids = tuple(call.id for call in event.calls if call.id)
        written, inexact = 0, False

        def let_the_agent_go() -> None:
            nonlocal written, inexact
            written, inexact = _size(attendee), hook.raced
            if event.moment is Moment.AFTER_TOOLS and not self._daemon.pauses.may_hold(session):
                station.caught_up.clear()
                hook.release()

        try:
            await station.look(when_read=let_the_agent_go)
        finally:
            ledger.end(session, event.subagent, ids)
        if ledger.changed_by(session):
            own = event.subagent is None and event.moment is Moment.AFTER_TOOLS
            mark = Mark.AFTER_RESULTS if own else Mark.AS_WRITTEN
            scribe, sighting = self.scribe(station, attendee, mark, ids, written), sight(station)
            station.later(lambda: scribe.step(sighting, event, inexact))

    async def end_turn(
        self,
        station: Station,
        attendee: Attendee,
        moment: Moment,
        cause: str,
        hook: WaitingHook | None = None,
    ) -> None:
        """Call it under the station's lock. There is no hook if the transcript showed the end."""
        was_working, attendee.working = attendee.working, False
        closed = moment is Moment.CLOSED
        scribe = self.scribe(station, attendee, Mark.TURN_END)
        try:
            if was_working or not closed or attendee.background:
                await station.look()
                if was_working or station.ledger.changed_by(attendee.session):
                    sighting, inexact = sight(station), hook is not None and hook.raced
                    station.later(lambda: scribe.turn(sighting, inexact))
                    station.audit_soon()
        finally:
            if not self._session_goes_on(attendee):
                station.ledger.end(attendee.session, None)
                if not attendee.background:  # an interrupted subagent's tools report no end
                    station.ledger.forget(attendee.session)
                station.later(scribe.keep_up)
                station.later(lambda: scribe.end_turns_run(OUTCOMES[moment], cause or None))
            if closed:
                self._dismiss(station, attendee)

    async def _see_off(self, station: Station, attendee: Attendee) -> None:
        """An agent's process has gone without a word. What it had done so far is kept."""
        async with station.lock:
            if self._attendees.get((attendee.agent, attendee.native_id)) is not attendee:
                return
            scribe = self.scribe(station, attendee, Mark.TURN_END)
            was_working = attendee.working

            async def last_look() -> None:
                await station.look()
                if was_working or station.ledger.changed_by(attendee.session):
                    await scribe.turn(sight(station), inexact=False)

            if was_working or attendee.background:
                if attendee.process and not attendee.driven:  # a keeper ends a driven one's
                    since = max(attendee.busy_since, attendee.process.started)
                    await self.strays.gather(station, attendee.session, since)
                station.later(last_look)
                await station.drain()
            if was_working and not self._session_goes_on(attendee):
                station.later(lambda: scribe.fail("The agent's process died during the run."))
            self._dismiss(station, attendee)

    def _dismiss(self, station: Station, attendee: Attendee) -> None:
        self._attendees.pop((attendee.agent, attendee.native_id), None)
        attendee.process, attendee.working, attendee.background = None, False, False
        if not self._session_goes_on(attendee):
            station.ledger.forget(attendee.session)
        station.later(Scribe(station, attendee).close)

    def _session_goes_on(self, attendee: Attendee) -> bool:
        """After a restore, a session's old conversation can still be open beside its new one."""
        others = (a for a in self._attendees.values() if a is not attendee)
        return any(a.session == attendee.session and a.working and not a.gone for a in others)

    def scribe(
        self,
        station: Station,
        attendee: Attendee,
        mark: Mark,
        calls: tuple[str, ...] = (),
        written: int | None = None,
    ) -> Scribe:
        """`written` is the transcript's size at the hook, if the agent has gone on since."""
        after = _size(attendee) if written is None else written
        anchor = Anchor(mark=mark, after=after, turn=attendee.turn, calls=calls)
        scribe = Scribe(station, attendee, anchor)
        attendee.compacted = False
        return scribe

    def _note_background(self, station: Station, attendee: Attendee) -> None:
        if any(a.background for a in self._attendees.values() if a.session == attendee.session):
            station.ledger.background.add(attendee.session)
        else:
            station.ledger.background.discard(attendee.session)

    def _poll_for_a_while(self) -> None:
        self._polls_left = POLLS_AFTER_WORK
        if self._poller is None or self._poller.done():
            self._poller = self._daemon.spawn(self._poll())

    async def _poll(self) -> None:
        while self._polls_left or self._agent_at_work():
            self._polls_left = max(0, self._polls_left - 1)
            await asyncio.sleep(POLL_SECONDS)
            await self.catch_up()


def _running(station: Station, attendee: Attendee, event: HookEvent, call: ToolCall) -> RunningTool:
    named = frozenset(filter(None, map(station.relative, call.edits)))
    paths = named if call.edits or call.read_only else None
    return RunningTool(attendee.session, event.subagent, call.id, paths)


def _size(attendee: Attendee) -> int:
    try:
        return os.path.getsize(attendee.transcript) if attendee.transcript else 0
    except OSError:
        return 0
