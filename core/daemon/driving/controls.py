"""How a request of the user's stops work that turntree did not start."""

import asyncio
import os
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from ...agents.registry import adapter
from ...lifecycle.run import RunEvent
from ...model.records import Session
from ...processes import identify, uptime, uptime_at
from ..interpreter import Control
from ..recording.attendance import Attendee
from . import families, terminals

if TYPE_CHECKING:
    from ..services import Daemon


class OwnAgent(Control):
    """The handle on an agent in the user's terminal. Its turn is ended, and it stays open."""

    def __init__(self, daemon: "Daemon", session: str) -> None:
        self._daemon, self._session = daemon, session
        self._busy = [
            attendee
            for attendee in daemon.recorder.attendees()
            if attendee.session == session and (attendee.working or attendee.background)
        ]
        run = daemon.interpreter.latest_run(session)
        self._since = uptime_at(run.created_at) if run else uptime()

    async def abort(self) -> None:
        for attendee in self._busy:
            agent, process = adapter(attendee.agent), attendee.process
            if process and not agent.obeys_hooks and not _is_server(attendee):
                if not agent.resets_terminal:
                    terminals.hand_back(process)
                await asyncio.to_thread(families.kill_agent, process)
        if self._busy:
            self._daemon.pauses.stop(self._session)

    async def kill(self) -> None:
        await self.abort()
        for attendee in self._busy:
            if attendee.process:
                mark = attendee.native_id if _is_server(attendee) else None
                await asyncio.to_thread(families.kill_tools, attendee.process, self._since, mark)

    async def flush(self) -> None:
        for attendee in self._busy:
            await self._daemon.recorder.conclude(attendee)


class WatchedCommand(Control):
    """The handle on a command under `turntree watch`. It is asked to stop before it is killed."""

    def __init__(self, daemon: "Daemon", session: str) -> None:
        self._daemon, self._session = daemon, daemon.reader.get(Session, session)

    async def kill(self) -> None:
        if watcher := self._daemon.watches.get(self._session.id):
            with suppress(psutil.Error):  # it has ended by itself
                for child in psutil.Process(watcher.pid).children() if watcher.alive() else ():
                    if child.pid != os.getpid():  # the watcher may have started this daemon
                        await asyncio.to_thread(families.kill_agent, identify(child))
            await asyncio.to_thread(families.kill_marked, self._session.id, watcher.started)

    async def flush(self) -> None:
        await self._daemon.watches.end(self._session, RunEvent.CANCEL, None)


def control_of(daemon: "Daemon", session: str) -> Control:
    """The handle with which a request of the user's stops a session's work."""
    if session in daemon.watches:
        return WatchedCommand(daemon, session)
    return daemon.interpreter.controls.get(session) or OwnAgent(daemon, session)


def _is_server(attendee: Attendee) -> bool:
    agent = adapter(attendee.agent)
    with suppress(psutil.Error):
        words = psutil.Process(attendee.process.pid).cmdline() if attendee.process else []
        commands = (w for w in words if w in (*agent.server_commands, *agent.prompt_commands))
        return next(commands, None) in agent.server_commands
    return False
