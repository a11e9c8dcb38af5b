"""The notice at launch for an agent that turntree did not start, as after `setup`.

A hook gives it to the agent as a line that the user sees, and the model does not.
"""

import asyncio

import psutil

from ...agents.hook_events import HookEvent, HookType
from ...agents.registry import adapter
from ...engine.engine import Engine
from ...engine.recording.waiting_hook import WaitingHook
from ...processes import Process
from .notice import Notice, prepare_notice

SHOWING = (HookType.PROMPT, HookType.BEFORE_TOOL, HookType.TURN_ENDED)
WITHOUT_A_SCREEN = frozenset({"-p", "--print", "--prompt", "exec"})


class HookNotices:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ready: dict[tuple[str, str], Notice] = {}

    def before_hook(self, event: HookEvent, hook: WaitingHook) -> None:
        key = hook.agent, event.native_id
        if event.moment is HookType.CLOSED:
            self._ready.pop(key, None)
        elif event.moment in SHOWING and not event.subagent and key in self._ready:
            notice = self._ready.pop(key)
            hook.line_for_user = f"turntree: {' '.join(notice.lines)}"
            self._engine.spawn(asyncio.to_thread(notice.note_as_told))

    def after_hook(self, event: HookEvent, hook: WaitingHook) -> None:
        """A session's opening hook has returned by now, and its folder has been looked at."""
        engine, key = self._engine, (hook.agent, event.native_id)
        if event.moment is not HookType.OPENED or not adapter(hook.agent).shows_system_messages:
            return
        conversation = engine.conversations.get(key)
        if conversation and not conversation.managed and _has_a_screen(conversation.process):
            engine.spawn(self._prepare(key, conversation.folder))

    async def _prepare(self, key: tuple[str, str], folder: str) -> None:
        notice = await prepare_notice(self._engine, await self._engine.folders.of(folder))
        if notice.lines:
            self._ready[key] = notice


def _has_a_screen(process: Process | None) -> bool:
    try:
        return bool(process and WITHOUT_A_SCREEN.isdisjoint(psutil.Process(process.pid).cmdline()))
    except psutil.Error:
        return False
