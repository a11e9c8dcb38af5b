"""Keeping a restored conversation the latest for the plain program, when the stale agent quits."""

import asyncio
import os
from contextlib import suppress

from ...agents.hook_events import HookEvent, HookType
from ...db.reader import Reader
from ...engine.engine import Engine
from ...model.records import Folder
from ...processes import Process
from .latest import restored_last

EXIT_CHECKS, CHECK_SECONDS = 100, 0.05


def before_hook(engine: Engine, agent: str, event: HookEvent) -> None:
    closing = engine.conversations.get((agent, event.native_id))
    if event.moment is HookType.CLOSED and closing and closing.process:
        folder = engine.reader.find(Folder, closing.folder)
        if folder and _restored_transcript(engine.reader, folder, closing.key):
            engine.spawn(_touch_until_exit(engine.reader, folder, closing.key, closing.process))


async def _touch_until_exit(
    reader: Reader, folder: Folder, closing: tuple[str, str], process: Process
) -> None:
    """The agent still writes to its old transcript after its last hook."""
    for _ in range(EXIT_CHECKS):
        has_exited = not process.alive()
        if path := _restored_transcript(reader, folder, closing):
            with suppress(FileNotFoundError):
                os.utime(path)
        if has_exited or not path:
            return
        await asyncio.sleep(CHECK_SECONDS)


def _restored_transcript(reader: Reader, folder: Folder, closing: tuple[str, str]) -> str | None:
    agent, native_id = closing
    restored = restored_last(reader, folder, agent)
    made = restored.conversation if restored else None
    return made.path if made and made.native_id != native_id else None
