"""Holding a paused agent at its tool boundaries, by not answering its hooks.

A held hook gets a heartbeat well within each deadline. If the daemon dies, the agent continues.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ...agents.base import Adapter
from ...agents.hook_events import HookEvent, HookType
from ...agents.registry import adapter
from ..pauses import PauseState
from .waiting_hook import WaitingHook

POLL_SECONDS = 0.05
TRANSCRIPT_POLLS = 20
STOPPED = "The user stopped this turn from turntree."
STEERABLE = (HookType.BEFORE_TOOL, HookType.AFTER_TOOLS, HookType.TURN_ENDED)


async def hold(
    pause: PauseState,
    event: HookEvent,
    hook: WaitingHook,
    limit: float,
    overdue: Callable[[], object],
) -> None:
    """Wait until the session is resumed. `overdue` is called if that takes over `limit` seconds."""
    timer = asyncio.get_running_loop().call_later(limit, overdue)
    pause.held.append(event.subagent)
    try:
        while not pause.free.is_set() and (interval := hook.hold()):
            with suppress(TimeoutError):
                async with asyncio.timeout(interval):
                    await pause.free.wait()
    finally:
        timer.cancel()
        pause.held.remove(event.subagent)


async def refuse(pause: PauseState, event: HookEvent, hook: WaitingHook) -> bool:
    """Give the hook the reply that stops or redirects the agent. False if there is none."""
    agent = adapter(hook.agent)
    if pause.stop and event.moment is not HookType.TURN_ENDED:
        hook.notice = agent.stop_reply(event, STOPPED) or b""
        return True
    if event.subagent is not None or event.moment not in STEERABLE:
        return False
    if pause.edit and pause.refused and await _has_read_refusal(agent, event, pause.refused):
        pause.edit = None
    if not pause.edit:
        return False
    hook.notice = agent.steer_reply(event, pause.edit) or b""
    if event.moment is not HookType.BEFORE_TOOL:
        pause.edit = None
    elif pause.refused is None and event.calls:
        pause.refused = event.calls[0].id
    return True


async def _has_read_refusal(agent: Adapter, event: HookEvent, refused: str) -> bool:
    """Whether the model has replied since the refused call. No hook reports that directly."""
    if event.moment is not HookType.BEFORE_TOOL:
        return event.moment is HookType.TURN_ENDED
    if event.transcript and event.calls and (call := event.calls[0].id):
        for _ in range(TRANSCRIPT_POLLS):
            together = await asyncio.to_thread(agent.in_one_reply, event.transcript, refused, call)
            if together is not None:
                return not together
            await asyncio.sleep(POLL_SECONDS)
    return False
