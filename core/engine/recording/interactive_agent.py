"""Stopping an agent that runs in the user's own terminal. Its turn is ended, and it stays open."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ...agents.registry import adapter
from ...processes import command_line
from .. import process_tree, terminals
from ..conversations import OpenConversation
from ..pauses import Pauses
from ..sessions import Control
from ..turn_progress import TurnProgress


@dataclass
class InteractiveAgent(Control):
    busy: list[tuple[OpenConversation, TurnProgress]]
    """Each conversation and the turn to stop. The user may send a new prompt at any moment."""
    since: float
    """The `uptime` at which the run began."""
    pauses: Pauses
    checkpoint_stopped_turn: Callable[[OpenConversation, TurnProgress], Awaitable[None]]

    async def abort(self) -> None:
        for conversation in self._in_the_same_turn():
            agent, process = adapter(conversation.agent), conversation.process
            if process and not agent.obeys_hooks and not _is_server(conversation):
                if not agent.resets_terminal:
                    terminals.reset_terminal(process)
                await asyncio.to_thread(process_tree.kill_agent, process)
        if left := self._in_the_same_turn():
            self.pauses.stop(left[0].session)

    async def kill(self) -> None:
        await self.abort()
        for conversation, _ in self.busy:
            if process := conversation.process:
                mark = conversation.native_id if _is_server(conversation) else None
                await asyncio.to_thread(process_tree.kill_tools, process, self.since, mark)

    async def flush(self) -> None:
        for conversation, turn in self.busy:
            await self.checkpoint_stopped_turn(conversation, turn)

    def _in_the_same_turn(self) -> list[OpenConversation]:
        return [conversation for conversation, turn in self.busy if conversation.progress is turn]


def _is_server(conversation: OpenConversation) -> bool:
    process = conversation.process
    return bool(process and adapter(conversation.agent).is_server(command_line(process.pid)))
