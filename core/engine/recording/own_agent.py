"""Stopping an agent that runs in the user's own terminal. Its turn is ended, and it stays open."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import psutil

from ...agents.registry import adapter
from .. import process_tree, terminals
from ..conversations import OpenConversation
from ..pauses import Pauses
from ..sessions import Control


class OwnAgent(Control):
    def __init__(
        self,
        conversations: list[OpenConversation],
        since: float,
        pauses: Pauses,
        conclude: Callable[[OpenConversation], Awaitable[None]],
    ) -> None:
        """`since` is when, on `uptime`, its run began. `conclude` checkpoints a stopped turn."""
        self._busy = [each for each in conversations if each.working or each.background]
        self._since, self._pauses, self._conclude = since, pauses, conclude

    async def abort(self) -> None:
        for conversation in self._busy:
            agent, process = adapter(conversation.agent), conversation.process
            if process and not agent.obeys_hooks and not _is_server(conversation):
                if not agent.resets_terminal:
                    terminals.hand_back(process)
                await asyncio.to_thread(process_tree.kill_agent, process)
        if self._busy:
            self._pauses.stop(self._busy[0].session)

    async def kill(self) -> None:
        await self.abort()
        for conversation in self._busy:
            if process := conversation.process:
                mark = conversation.native_id if _is_server(conversation) else None
                await asyncio.to_thread(process_tree.kill_tools, process, self._since, mark)

    async def flush(self) -> None:
        for conversation in self._busy:
            await self._conclude(conversation)


def _is_server(conversation: OpenConversation) -> bool:
    agent = adapter(conversation.agent)
    with suppress(psutil.Error):
        words = psutil.Process(conversation.process.pid).cmdline() if conversation.process else []
        commands = (w for w in words if w in (*agent.server_commands, *agent.prompt_commands))
        return next(commands, None) in agent.server_commands
    return False
