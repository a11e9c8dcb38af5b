"""How much of a folder is looked at before and after a tool call."""

from collections.abc import Callable, Sequence

from ...agents.base import ToolCall
from ..working_folder import WorkingFolder


async def look_before_tools(
    folder: WorkingFolder, calls: Sequence[ToolCall], when_read: Callable[[], None]
) -> None:
    await folder.look(when_read=when_read)


async def look_after_tools(
    folder: WorkingFolder, calls: Sequence[ToolCall], when_read: Callable[[], None]
) -> None:
    await folder.look(when_read=when_read)
