"""Holding an agent at its tool boundaries, by not answering its hooks.

A held hook is sent a sign of life well within each deadline. If the daemon dies, the agent goes on.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...agents.base import Adapter, HookEvent, Moment
from ...agents.registry import adapter
from ...lifecycle.run import RunEvent
from ...model.agents import TITLES
from ...model.errors import RefusedError
from ...model.records import Kind, Mark, Session
from ..checkpoints import record, sight
from ..recording.hook_requests import WaitingHook
from ..station import Station
from .controls import control_of

if TYPE_CHECKING:
    from ..services import Daemon

POLL_SECONDS = 0.05
STARTING_SECONDS = 10
TRANSCRIPT_POLLS = 20
STOPPED = "The user stopped this turn from turntree."
HELD_TOO_LONG = (
    "The pause outlasted the time for which the agent can be held, so its turn was ended."
)
EDITED = "The user paused you and changed their request. It now reads:\n\n{}"
STEERABLE = (Moment.BEFORE_TOOL, Moment.AFTER_TOOLS, Moment.TURN_ENDED)


@dataclass
class Leash:
    """What is to happen at a session's next tool boundaries."""

    free: asyncio.Event = field(default_factory=asyncio.Event)
    held: list[str | None] = field(default_factory=list)
    """For each hook that is being held, its subagent."""
    edit: str | None = None
    refused: str | None = None
    """The first call that was refused with the edit as its reason."""
    stop: bool = False
    capture: asyncio.Task[None] | None = None


class Pauses:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._leashes: dict[str, Leash] = {}

    def is_paused(self, session: str) -> bool:
        return session in self._leashes and not self._leashes[session].free.is_set()

    def may_hold(self, session: str) -> bool:
        """Whether a hook of the session may have to wait, or carry a reply."""
        return session in self._leashes

    def holding(self) -> bool:
        return any(leash.held for leash in self._leashes.values())

    def suspend(self, session: str) -> None:
        self._leashes.setdefault(session, Leash()).free.clear()

    def release(self, session: str) -> None:
        if leash := self._leashes.get(session):
            leash.free.set()

    def steer(self, session: str, prompt: str) -> None:
        leash = self._leashes[session]
        leash.edit, leash.refused = EDITED.format(prompt), None

    def stop(self, session: str) -> None:
        """Refuse every further tool call, until the user's next prompt."""
        leash = self._leashes.setdefault(session, Leash())
        leash.stop, leash.edit = True, None
        leash.free.set()

    def release_all(self) -> None:
        for leash in self._leashes.values():
            leash.free.set()

    def capture(self, session: Session, reason: str) -> None:
        """Take the pause's checkpoint as soon as no tool of the session is running."""
        leash = self._leashes[session.id]
        leash.capture = self._daemon.spawn(self._capture(session, leash, reason))

    async def captured(self, session: str, seconds: float | None) -> bool:
        if (leash := self._leashes.get(session)) and (capture := leash.capture):
            await asyncio.wait([capture], timeout=seconds)
            return capture.done()
        return True

    async def check_can_hold(self, session: Session) -> None:
        if session.agent not in TITLES:
            raise RefusedError("A command without hooks cannot be held.", "Cancel it.")
        drive = self._daemon.runs.drives.get(session.id)
        deadline = time.monotonic() + STARTING_SECONDS
        while drive and drive.starting and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        if drive and drive.unhooked:
            raise RefusedError("The agent's hooks are off, so it cannot be held.", "Cancel it.")

    def is_still(self, station: Station, session: str) -> bool:
        """Whether the session is paused, and has no tool running that could write."""
        if not self.is_paused(session):
            return False
        drive = self._daemon.runs.drives.get(session)
        if drive and drive.at_work and not drive.claimed:
            return False  # nothing shows that it will wait for a hook
        asking = {request.subagent for request in drive.stream.requests.values()} if drive else ()
        return all(
            tool.subagent in self._leashes[session].held or bool(tool.subagent) in asking
            for tool in station.ledger.tools
            if tool.session == session and tool.paths != frozenset()
        )

    async def around(
        self, event: HookEvent, hook: WaitingHook, hear: Callable[[], Awaitable[None]]
    ) -> None:
        """Let the recorder `hear` a hook, holding it first or afterwards if there is a pause."""
        attendee = self._daemon.recorder.attendee(hook.agent, event.native_id)
        if attendee is None:
            return await hear()
        session, moment = attendee.session, event.moment
        if moment is Moment.PROMPT and not event.synthetic:
            if leash := self._leashes.get(session):
                leash.stop = False
        # Looking only after the hold keeps what the user changes meanwhile from being the tool's.
        elif (moment is Moment.BEFORE_TOOL or event.synthetic) and await self._gate(
            session, event, hook
        ):
            return None
        await hear()
        if moment in (Moment.AFTER_TOOLS, Moment.TURN_ENDED):
            await self._gate(session, event, hook)
        return None

    def forget(self, session: str) -> None:
        """A new run begins with nothing left over from the last."""
        if leash := self._leashes.pop(session, None):
            leash.free.set()

    async def _gate(self, session: str, event: HookEvent, hook: WaitingHook) -> bool:
        """Whether the hook has been answered with a refusal."""
        leash, agent = self._leashes.get(session), adapter(hook.agent)
        if leash is None or hook.raced:
            return False
        ending = event.moment is Moment.TURN_ENDED
        if not ending and not leash.free.is_set():
            await self._hold(session, leash, event, hook)
        if leash.stop and not ending:
            hook.notice = agent.stop_reply(event, STOPPED) or b""
            return True
        if event.subagent is not None or event.moment not in STEERABLE:
            return False
        if leash.edit and leash.refused and await _has_read_refusal(agent, event, leash.refused):
            leash.edit = None
        if leash.edit:
            hook.notice = agent.steer_reply(event, leash.edit) or b""
            if event.moment is not Moment.BEFORE_TOOL:
                leash.edit = None
            elif leash.refused is None and event.calls:
                leash.refused = event.calls[0].id
            return True
        return False

    async def _hold(self, session: str, leash: Leash, event: HookEvent, hook: WaitingHook) -> None:
        limit = time.monotonic() + self._daemon.config.limits.hold_seconds
        ending = None
        leash.held.append(event.subagent)
        try:
            while not leash.free.is_set() and (interval := hook.hold()):
                if time.monotonic() > limit and ending is None:
                    ending = self._daemon.spawn(self._end_turn(session))
                with suppress(TimeoutError):
                    await asyncio.wait_for(leash.free.wait(), interval)
        finally:
            leash.held.remove(event.subagent)

    async def _end_turn(self, session: str) -> None:
        """An agent that gives up on its hook runs the tool. The session stays paused."""
        daemon = self._daemon
        async with daemon.runs.lock(session):
            if self.is_paused(session):
                control = control_of(daemon, session)
                await daemon.interpreter.end_run(session, RunEvent.CANCEL, HELD_TOO_LONG, control)
                await control.abort()  # background subagents, where the run was already over

    async def _capture(self, session: Session, leash: Leash, reason: str) -> None:
        daemon, label = self._daemon, f"Paused: {reason}" if reason else "Paused"
        station = await daemon.stations.of(session.folder)
        while not leash.free.is_set():
            async with station.exclusive():
                if self.is_still(station, session.id):
                    await station.look()
                    ours = [a for a in daemon.recorder.attendees() if a.session == session.id]
                    if ours:
                        scribe = daemon.recorder.scribe(station, ours[-1], Mark.AS_WRITTEN)
                        await scribe.checkpoint(sight(station), Kind.MANUAL, label)
                        station.later(scribe.keep_up)
                    else:
                        await record(station, sight(station), Kind.MANUAL, label, session.id)
                    return
            await asyncio.sleep(POLL_SECONDS)


async def _has_read_refusal(agent: Adapter, event: HookEvent, refused: str) -> bool:
    """Whether the model has replied since. With no hook for a batch, nothing else marks that."""
    if event.moment is not Moment.BEFORE_TOOL:
        return event.moment is Moment.TURN_ENDED
    if event.transcript and event.calls and (call := event.calls[0].id):
        for _ in range(TRANSCRIPT_POLLS):
            together = await asyncio.to_thread(agent.in_one_reply, event.transcript, refused, call)
            if together is not None:
                return not together
            await asyncio.sleep(POLL_SECONDS)
    return False
