"""The daemon's side of a hook: the agent is released by its deadline, whatever happens."""

import ast
import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ... import hook
from ...agents.registry import adapter
from ...model.config import MEGABYTE
from ...model.errors import RefusedError, TurntreeError
from ...model.failures import describe
from ...model.records import now

if TYPE_CHECKING:
    from ..services import Daemon

# Release a little early, so that the hook need not give up by itself and report a miss.
MARGIN_SECONDS = 0.1
HOLD_SECONDS = 0.5
PIECE = 1024 * 1024


@dataclass
class WaitingHook:
    agent: str
    parent_pid: int
    deadline: float
    directory: str
    outgoing: asyncio.StreamWriter
    released: bool = False
    notice: bytes = b""
    """What the hook is to print."""
    arrived_at: str = field(default_factory=now)
    timer: asyncio.TimerHandle | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.patience = max(self.deadline - time.time(), HOLD_SECONDS)

    @property
    def raced(self) -> bool:
        """Whether the agent has already gone on."""
        return self.released or time.time() > self.deadline

    def release_by_deadline(self) -> None:
        delay = self.deadline - MARGIN_SECONDS - time.time()
        self.timer = asyncio.get_running_loop().call_later(delay, self.release)

    def hold(self) -> float | None:
        """Start the hook's deadline afresh. Returns how soon to do so again, or None if it left."""
        if self.raced or self.outgoing.is_closing():
            return None
        if self.timer:
            self.timer.cancel()
        self.outgoing.write(hook.HOLD)
        self.deadline = time.time() + self.patience
        self.release_by_deadline()
        return min(self.patience / 4, HOLD_SECONDS)

    def release(self) -> None:
        if self.timer:
            self.timer.cancel()
        if not self.released:
            self.released = True
            self.outgoing.write(hook.RELEASE + self.notice)
            # The hook reads to the end, and `close` alone would wait behind all queued work.
            with suppress(OSError):  # it has given up and gone
                self.outgoing.write_eof()
            self.outgoing.close()


async def answer_hook(
    daemon: "Daemon", header: bytes, incoming: asyncio.StreamReader, outgoing: asyncio.StreamWriter
) -> None:
    _, agent, size, parent_pid, deadline, directory, *_ = ast.literal_eval(header.decode())
    waiting = WaitingHook(agent, parent_pid, deadline, directory, outgoing)
    try:
        payload = await _read_payload(daemon, incoming, size)
        waiting.release_by_deadline()
        if event := adapter(agent).parse_hook(payload):
            waiting.directory = str(event.cwd)
            await daemon.open()
            await daemon.pauses.around(
                event, waiting, partial(daemon.recorder.hear, event, waiting)
            )
    except asyncio.IncompleteReadError:
        raise  # the hook gave up, and has reported that itself
    except Exception as error:
        logging.warning("A hook failed: %s", error, exc_info=not isinstance(error, TurntreeError))
        daemon.gaps.note(waiting.directory, describe(error))
    finally:
        waiting.release()


async def _read_payload(daemon: "Daemon", incoming: asyncio.StreamReader, size: int) -> bytes:
    limit = daemon.config.recording.max_payload_mb
    if size <= limit * MEGABYTE:
        return await incoming.readexactly(size)
    for left in range(size, 0, -PIECE):
        await incoming.readexactly(min(left, PIECE))
    raise RefusedError(f"A hook's payload was over recording.max_payload_mb ({limit:g} MB).")
