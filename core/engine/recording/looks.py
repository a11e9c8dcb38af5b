"""How much of a folder is looked at before and after a tool call.

With a watcher, a look costs only what has changed. Without one it means a `stat` of every file, so
a tool that only reads gets no look, and an edit waits only for the files that it names.
"""

from collections.abc import Callable, Sequence

from ...agents.hook_events import HookEvent, HookType, ToolCall
from ...workspace.names import relative_to_root
from ..folder_worker import FolderWorker
from ..working_folder import WorkingFolder


def need_not_wait(worker: FolderWorker, event: HookEvent) -> bool:
    """Whether this hook may return at once, ahead of the rest of an earlier edit's look."""
    about_tools = event.moment in (HookType.BEFORE_TOOL, HookType.AFTER_TOOLS)
    return worker.finishing_a_look and about_tools and _only_read(event.calls)


async def look_before_tools(
    folder: WorkingFolder, calls: Sequence[ToolCall], when_read: Callable[[], None]
) -> None:
    if folder.sweeps and _only_read(calls):
        when_read()
    elif folder.sweeps and (paths := _edited_paths(folder, calls)) is not None:
        await folder.look_before_edits(paths, when_read)
    else:
        await folder.look(when_read=when_read, edited=_edited_paths(folder, calls))


async def look_after_tools(
    folder: WorkingFolder, calls: Sequence[ToolCall], when_read: Callable[[], None]
) -> None:
    if folder.sweeps and _only_read(calls) and not _may_end_a_step(folder):
        when_read()
    elif folder.sweeps and (paths := _edited_paths(folder, calls)) is not None:
        await folder.look_after_edits(paths, when_read)
    else:
        edited = _edited_paths(folder, calls)
        await folder.look(when_read=when_read, edited=edited, tools_ended=True)


def _only_read(calls: Sequence[ToolCall]) -> bool:
    return bool(calls) and all(call.read_only for call in calls)


def _may_end_a_step(folder: WorkingFolder) -> bool:
    """Whether an agent's changes await a checkpoint, or a tool whose start was missed is ending."""
    authorship = folder.authorship
    pending = any(author.is_session for author in authorship.authors.values())
    return pending or any(tool.timing is None for tool in authorship.tools)


def _edited_paths(folder: WorkingFolder, calls: Sequence[ToolCall]) -> set[str] | None:
    """The paths that these calls and the running tools may change. None means any path."""
    tools = folder.authorship.tools
    named = calls and all(call.edits or call.read_only for call in calls)
    if not named or any(tool.paths is None for tool in tools):
        return None
    inside = (relative_to_root(folder.root, path) for call in calls for path in call.edits)
    return set(filter(None, inside)).union(*(tool.paths or () for tool in tools))
