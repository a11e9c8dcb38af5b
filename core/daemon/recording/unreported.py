"""What an agent calls no hook for, such as an Esc, a refused call or its first prompt."""

import asyncio
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ...agents.base import HookEvent, Moment, TurnEnding
from ...agents.past import latest_prompt
from ...agents.records import parse_time
from ...agents.registry import adapter
from ...model.records import Message
from ...processes import uptime_at
from ..driving.terminals import silent_since
from ..station import Station
from .attendance import Attendee
from .turns import Scribe

if TYPE_CHECKING:
    from ..services import Daemon

TRANSCRIPT_LAG_SECONDS = 0.5
POLL_SECONDS = 0.02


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


async def unreported_prompt(
    daemon: "Daemon", attendee: Attendee, event: HookEvent
) -> Message | None:
    """Claude Code 2.0 has no hook for a prompt on its command line. Its first tool shows it."""
    work = event.moment in (Moment.BEFORE_TOOL, Moment.TURN_ENDED) and not event.subagent
    process, transcript = attendee.process, attendee.transcript
    if not (work and process and transcript) or attendee.prompted_at or attendee.driven:
        return None
    run = daemon.interpreter.latest_run(attendee.session)
    if attendee.working or (run and uptime_at(run.created_at) > process.started):
        return None
    prompt = await asyncio.to_thread(latest_prompt, attendee.agent, transcript)
    at = parse_time(prompt.at) if prompt else None
    return prompt if at and uptime_at(at.isoformat()) > process.started else None


async def wait_for_transcript(attendee: Attendee) -> None:
    """After a very quick reply. A prompt or call written later would count as the next turn's."""
    agent, progress = adapter(attendee.agent), attendee.progress
    if transcript := attendee.transcript:
        for _ in range(round(TRANSCRIPT_LAG_SECONDS / POLL_SECONDS)):
            if agent.has_written_turn(transcript, progress.start, progress.last_call):
                return
            await asyncio.sleep(POLL_SECONDS)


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
    agent, transcript, process = adapter(attendee.agent), attendee.transcript, attendee.process
    progress = attendee.progress
    since = agent.idle_since(attendee.native_id, transcript, process.pid)
    # Once there has been a tool, a still screen may be a question, and an Esc is written down.
    if not progress.used_tools and agent.shows_work_only_on_screen(transcript, process.pid):
        since = silent_since(process)
    return since if since and progress.is_ended_by_idle(since, datetime.now(UTC)) else None


async def _end_refused_tools(station: Station, attendee: Attendee) -> None:
    """Or what the user changes during the rest of the turn would be taken for their work."""
    failed, attendee.progress.failed_calls = attendee.progress.failed_calls, set()
    ledger = station.ledger
    over = [t for t in ledger.tools if t.session == attendee.session and t.call in failed]
    if over:
        await station.look()
        ledger.tools = [tool for tool in ledger.tools if tool not in over]
