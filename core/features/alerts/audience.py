"""Which hooks can carry a line that the user sees, and that no model or program reads."""

import psutil

from ...agents.hook_events import HookEvent
from ...agents.outage_line import is_headless
from ...agents.registry import adapter
from ...engine.recording.waiting_hook import WaitingHook
from ...processes import Process


def shows_lines(event: HookEvent, hook: WaitingHook) -> bool:
    return event.subagent is None and event.moment in adapter(hook.agent).shows_lines_at


def has_a_screen(agent: str, process: Process | None) -> bool:
    try:
        return process is not None and not is_headless(agent, psutil.Process(process.pid).cmdline())
    except psutil.Error:
        return False
