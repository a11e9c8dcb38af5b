"""Ends of turns and of tools for which an agent calls no hook, such as an Esc or a refused call."""

import asyncio
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ...agents.base import Moment, TurnEnding
from ...agents.registry import adapter
from ..station import Station
from .attendance import Attendee
from .turns import Scribe

if TYPE_CHECKING:
    from ..services import Daemon

TRANSCRIPT_LAG_SECONDS = 0.5


async def notice_unreported(daemon: "Daemon", attendee: Attendee) -> None:
    """Call it once the transcript has been copied."""
    progress = attendee.progress
    idle_since = _idle_since(attendee)
    if not (_ending(attendee) or progress.failed_calls or idle_since):
        return
    station = await daemon.stations.of(attendee.folder)
    if idle_since and not progress.ending:  # its transcript may yet say why it stopped
        waited = (datetime.now(UTC) - idle_since).total_seconds()
        await asyncio.sleep(TRANSCRIPT_LAG_SECONDS - max(waited, 0))
        station.later(Scribe(station, attendee).keep_up)
        await station.drain()
    async with station.lock:
        if attendee.progress is not progress:
            return
        ending, stopped = _ending(attendee), idle_since and _idle_since(attendee) == idle_since
        if ending or stopped:
            moment, text = (ending.moment, ending.text) if ending else (Moment.INTERRUPTED, "")
            await daemon.recorder.end_turn(station, attendee, moment, text)
        await _end_refused_tools(station, attendee)
    await station.drain()


def cut_short_by_a_prompt(attendee: Attendee) -> bool:
    """Whether the prompt that has just come follows a turn that was stopped without a hook."""
    progress = attendee.progress
    return (
        attendee.working
        and not attendee.driven
        and not adapter(attendee.agent).starts_turns_while_working
        and (progress.used_tools or progress.ending is not None)
    )


def _ending(attendee: Attendee) -> TurnEnding | None:
    return attendee.progress.ending if attendee.working and not attendee.driven else None


def _idle_since(attendee: Attendee) -> datetime | None:
    if not (attendee.working and attendee.process and attendee.transcript) or attendee.driven:
        return None
    agent = adapter(attendee.agent)
    since = agent.idle_since(attendee.native_id, attendee.transcript, attendee.process.pid)
    return since if since and since > attendee.progress.began else None


async def _end_refused_tools(station: Station, attendee: Attendee) -> None:
    """Or what the user changes during the rest of the turn would be taken for their work."""
    failed, attendee.progress.failed_calls = attendee.progress.failed_calls, set()
    ledger = station.ledger
    over = [t for t in ledger.tools if t.session == attendee.session and t.call in failed]
    if over:
        await station.look()
        ledger.tools = [tool for tool in ledger.tools if tool not in over]
