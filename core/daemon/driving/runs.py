"""The runs that turntree starts: admitting them, queueing them, and seeing them to their end."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from ...agents.driving import Turn
from ...db.occupancy import open_sessions
from ...lifecycle import limits
from ...lifecycle.refusals import check_prompt, require_free
from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.agents import TITLES
from ...model.errors import RefusedError, TurntreeError
from ...model.failures import describe
from ...model.records import WATCHED, Conversation, Dispatch, Run, Session, Terms, short
from ...model.states import SessionState
from ..recording.attendance import FINISHED
from ..station import Station
from . import families
from .drives import Caller, Drive, open_dialogue

if TYPE_CHECKING:
    from ..services import Daemon

TICK_SECONDS = 0.2


@dataclass(frozen=True)
class Order:
    """A run to start."""

    prompt: str
    caller: Caller
    terms: Terms = field(default_factory=Terms)
    task: str | None = None
    """The task that it resumes. None begins a new one."""
    agent: str | None = None
    """By default the session's, or else the configured one."""
    fresh: bool = False
    """Whether to start a new conversation although the session has one."""


class Runs:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self.drives: dict[str, Drive] = {}
        """Each session's queued or running drive, oldest first."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._admitting = asyncio.Lock()
        self._pump: asyncio.Task[None] | None = None

    def lock(self, session: str) -> asyncio.Lock:
        """Held for the whole of a request that changes a session's state."""
        return self._locks.setdefault(session, asyncio.Lock())

    async def start(self, station: Station, order: Order, session: str | None = None) -> Run:
        """Start or queue a run, in a new session or in `session`.

        A finished session, or one of another agent, goes on as a new one that is forked from it.
        """
        if session is None:
            return await self.post(station, order, None)
        await self._daemon.recorder.catch_up(station.id)
        await station.drain()
        async with self.lock(session):
            return await self.post(station, order, self._daemon.reader.get(Session, session))

    async def post(self, station: Station, order: Order, session: Session | None) -> Run:
        """Like `start`, for a caller that holds the session's lock."""
        daemon = self._daemon
        agent = self.vet(station, order, session)
        if session:
            require_free(session)
        async with self._admitting:
            if session is None or session.state in FINISHED or session.agent != agent:
                session = await self._open_session(station, agent, session)
            reason = self._reason_to_queue(station.project, behind_others=True)
            event = SessionEvent.QUEUE if reason else SessionEvent.POST_MESSAGE
            occasion = await daemon.interpreter.fire(
                session.id, event, prompt=order.prompt, task=order.task, order=order
            )
            if reason:
                await self._hold_back(self.drives[session.id], reason)
        assert occasion.run is not None
        return occasion.run

    def vet(self, station: Station, order: Order, session: Session | None) -> str:
        """Refuse, before anything has changed, what could not be run. Returns the agent."""
        daemon = self._daemon
        check_prompt(order.prompt)
        station.settings.latest()
        if station.settings.error:
            raise station.settings.error
        agent = order.agent or (session.agent if session else daemon.config.send.agent)
        if session and agent not in TITLES and agent == session.agent:
            name = short(session.id)
            again = f", or run `turntree watch --session {name} -- CMD`" * (agent == WATCHED)
            raise RefusedError(
                f"Session {name} has no agent to send to.", f"Name one with --agent{again}."
            )
        turn = Turn(order.prompt, None, order.terms.method, order.terms.allow, checking=True)
        open_dialogue(daemon, agent, turn, order.caller, station.root)
        if session and session.agent == agent and (pid := self.held_open(session.id)):
            raise RefusedError(
                f"Session {short(session.id)} is open in {TITLES[agent]} (process {pid}).",
                "Type the prompt there, or quit it first.",
            )
        return agent

    def held_open(self, session: str) -> int | None:
        """The process of the user's own agent, if it has this session open."""
        for attendee in self._daemon.recorder.attendees():
            own = attendee.session == session and not attendee.driven
            if own and attendee.process and not attendee.gone:
                return attendee.process.pid
        return None

    def enlist(self, session: Session, dispatch: Dispatch, caller: Caller | None) -> Drive:
        self.drives.pop(session.id, None)  # so that it goes to the back of the queue
        drive = self.drives[session.id] = Drive(self._daemon, session, dispatch.id, dispatch.terms)
        self._daemon.interpreter.controls[session.id] = drive
        if caller:
            self.attend(drive, caller)
        return drive

    def attend(self, drive: Drive, caller: Caller) -> None:
        """Give a drive the environment to run in, which also starts its clock."""
        if drive.caller is None and drive.terms.timeout:
            self._daemon.spawn(self._time(drive, drive.terms.timeout))
        drive.caller = caller

    def launch(self, session: str) -> None:
        if drive := self.drives.get(session):
            drive.owned = True
            self._daemon.spawn(self._see_through(drive))

    def dismiss(self, drive: Drive) -> None:
        if self.drives.get(drive.session.id) is drive:
            del self.drives[drive.session.id]
            self._daemon.interpreter.controls.pop(drive.session.id, None)
        drive.caller = None
        drive.done.set()

    def claim(self, hook_parent: int) -> Drive | None:
        """The drive whose agent has just called its first hook, if this is such a hook."""
        waiting = {d.family.keeper.pid: d for d in self.drives.values() if d.family}
        if all(drive.claimed for drive in waiting.values()):
            return None
        for pid in families.ancestors(hook_parent) & waiting.keys():
            if not waiting[pid].claimed:
                waiting[pid].claimed = True
                return waiting[pid]
        return None

    def running(self, project: str) -> limits.Counts:
        projects = [drive.session.project for drive in self.drives.values() if drive.owned]
        return limits.Counts(projects.count(project), len(projects))

    async def give_way(self, session: Session) -> None:
        """The user has typed a prompt into their own agent, which no state may keep unrecorded."""
        if session.state is SessionState.QUEUED:
            await self._daemon.interpreter.fire(session.id, SessionEvent.DISCARD_QUEUE)
        elif session.state is SessionState.PAUSED:
            await self._daemon.interpreter.fire(session.id, SessionEvent.RESUME)

    async def stop_all(self) -> None:
        """The daemon is stopping. Queued messages stay for the next one."""
        for drive in [drive for drive in self.drives.values() if drive.owned]:
            async with self.lock(drive.session.id):
                if self._is_open(drive):
                    cause = "The daemon was stopped during the run."
                    await self._daemon.interpreter.fire(
                        drive.session.id, SessionEvent.FAIL, error=cause
                    )
            await drive.done.wait()
        for drive in list(self.drives.values()):
            self.dismiss(drive)

    async def _open_session(self, station: Station, agent: str, origin: Session | None) -> Session:
        daemon = self._daemon
        counts = open_sessions(daemon.reader, station.project)
        limits.check_new_session(daemon.config.limits, counts)
        if origin is None:
            return await daemon.interpreter.create(station, agent)
        session = await daemon.interpreter.create(station, agent, origin.title, origin.id)
        # If the session has been continued before, the conversation has moved on with that one.
        where = "id = ? AND session = ? AND agent = ?"
        if daemon.reader.first_where(Conversation, where, origin.conversation, origin.id, agent):
            async with daemon.writer.transaction() as write:
                await write.update(Conversation, str(origin.conversation), session=session.id)
                await write.update(Session, session.id, conversation=origin.conversation)
        elif origin.agent == agent:
            await daemon.writer.update(Session, session.id, conversation=origin.conversation)
        return session

    def _queue(self) -> list[Drive]:
        return [drive for drive in self.drives.values() if drive.caller and not drive.owned]

    def _reason_to_queue(self, project: str, *, behind_others: bool = False) -> str | None:
        here, everywhere = self.running(project)
        if behind_others:  # a slot that has just come free is theirs
            due = [d.session.project for d in self._queue()]
            due = [each for each in due if not self._reason_to_queue(each)]
            here, everywhere = here + due.count(project), everywhere + len(due)
        return limits.reason_to_queue(self._daemon.config.limits, limits.Counts(here, everywhere))

    async def _hold_back(self, drive: Drive, reason: str) -> None:
        limit = f"limits.{reason} is {getattr(self._daemon.config.limits, reason)}"
        drive.stream.notice(f"Queued until a slot is free: {limit}.")
        await drive.wait_for(f"a free slot: {limit}")
        if self._pump is None or self._pump.done():
            self._pump = self._daemon.spawn(self._start_queued())

    async def _start_queued(self) -> None:
        """A slot comes free when a run ends, and also when the configuration changes."""
        while self._queue():
            await asyncio.sleep(TICK_SECONDS)
            for drive in self._queue():
                async with self.lock(drive.session.id), self._admitting:
                    full = self._reason_to_queue(drive.session.project)
                    if drive in self._queue() and not (full or self._daemon.stopping.is_set()):
                        event = SessionEvent.RESUME_FROM_QUEUE
                        await self._daemon.interpreter.fire(drive.session.id, event)

    async def _see_through(self, drive: Drive) -> None:
        daemon, session = self._daemon, drive.session.id
        try:
            try:
                await drive.wait_for(None)
                prompt = daemon.reader.get(Run, drive.run).prompt
                await drive.work(prompt, daemon.reader.get(Dispatch, drive.run).fresh)
            except Exception as error:
                expected = isinstance(error, TurntreeError)
                logging.error("A run failed: %s", error, exc_info=not expected)
                drive.last_words = describe(error)
            if drive.outcome is None:
                await drive.kill()  # a dead agent's commands would go on writing
            await drive.flush()
            async with self.lock(session):
                if self._is_open(drive):
                    await self._conclude(drive)
                self.dismiss(drive)
        finally:
            self.dismiss(drive)

    async def _conclude(self, drive: Drive) -> None:
        interpreter, session = self._daemon.interpreter, drive.session.id
        if drive.outcome is None:
            await interpreter.fire(session, SessionEvent.FAIL, error=drive.last_words)
        else:
            error = drive.outcome.error
            await interpreter.end_run(session, RunEvent.FAIL if error else RunEvent.COMPLETE, error)

    async def _time(self, drive: Drive, seconds: float) -> None:
        """Time in the queue counts. Time spent paused does not."""
        daemon, session, left = self._daemon, drive.session.id, seconds
        while left > 0 and not drive.done.is_set():
            began = time.monotonic()
            await asyncio.sleep(min(left, TICK_SECONDS))
            left -= 0 if daemon.pauses.is_paused(session) else time.monotonic() - began
        async with self.lock(session):
            if self._is_open(drive):
                cause = f"The run timed out after {seconds:g} s."
                if daemon.reader.get(Session, session).state is SessionState.QUEUED:
                    await daemon.interpreter.fire(session, SessionEvent.DISCARD_QUEUE, error=cause)
                else:
                    await daemon.interpreter.end_run(session, RunEvent.CANCEL, cause)

    def _is_open(self, drive: Drive) -> bool:
        run = self._daemon.interpreter.open_run(drive.session.id)
        return run is not None and run.id == drive.run
