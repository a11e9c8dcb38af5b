"""The notice at launch for an agent that turntree did not start, as after `setup`.

A hook gives it to the agent as a line that the user sees, and the model does not.
"""

import asyncio

from ...agents.hook_events import HookEvent, HookType
from ...engine.engine import Engine
from ...engine.recording.waiting_hook import WaitingHook
from ..alerts.audience import has_a_screen, shows_lines
from .notice import Notice, prepare_notice


class HookNotices:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ready: dict[tuple[str, str], Notice] = {}

    def before_hook(self, event: HookEvent, hook: WaitingHook) -> None:
        key = hook.agent, event.native_id
        if event.moment is HookType.CLOSED:
            self._ready.pop(key, None)
        elif key in self._ready and shows_lines(event, hook) and self._engine.config.inside.lines:
            notice = self._ready.pop(key)
            hook.line_for_user = f"turntree: {' '.join(notice.lines)}"
            self._engine.spawn(asyncio.to_thread(notice.note_as_told))

    def after_hook(self, event: HookEvent, hook: WaitingHook) -> None:
        """A session's opening hook has returned by now, and its folder has been looked at."""
        engine, key = self._engine, (hook.agent, event.native_id)
        if event.moment is not HookType.OPENED or not engine.config.inside.lines:
            return
        conversation = engine.conversations.get(key)
        if (
            conversation
            and not conversation.managed
            and has_a_screen(hook.agent, conversation.process)
        ):
            engine.spawn(self._prepare(key, conversation.folder))

    async def _prepare(self, key: tuple[str, str], folder: str) -> None:
        notice = await prepare_notice(self._engine, await self._engine.folders.of(folder))
        if notice.lines:
            self._ready[key] = notice
