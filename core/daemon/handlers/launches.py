"""Noting that the user starts an agent, for `doctor` to check that it was recorded."""

import asyncio
from datetime import UTC, datetime

import psutil
from msgspec.structs import replace

from ...features.doctor.launches import Started, save_launch
from ...processes import identify
from ..methods import Call, method

POLL_SECONDS = 0.1


@method
async def note_launch(call: Call, agent: str, pid: int) -> None:
    daemon, folder = call.daemon, (await call.station()).id
    started = Started(agent, datetime.now(UTC))
    try:
        process = identify(psutil.Process(pid))
    except psutil.Error:
        return  # it is in another container, so its end could not be seen

    def prompted() -> bool:
        attendees = daemon.recorder.attendees(folder)
        return any(a.agent == agent and a.progress.began > started.at for a in attendees)

    async def follow() -> None:
        """A plain start of the same agent afterwards is not meant to be recorded."""
        try:
            save_launch(daemon.home, folder, started)
            while process.alive() and not prompted():
                await asyncio.sleep(POLL_SECONDS)
        finally:
            if daemon.home.path.exists():
                save_launch(daemon.home, folder, replace(started, until=datetime.now(UTC)))

    daemon.spawn(follow())
