"""Working out which folders a hook concerns."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...agents.hook_events import HookEvent, HookType, ToolCall
from ...agents.named_paths import NamedPaths, command_of, named_paths
from ...db.checkpoints import head_of
from ...db.folders import off_limits
from ...workspace.roots import is_repository
from ..conversations import CallKey, Involvement, OpenConversation, call_key
from ..folder_worker import FolderWorker
from ..guarding import Targets
from .folder_finder import Evidence, FolderFinder, data_folders

WRITTEN_LIMIT = 64


@dataclass
class Route:
    here: FolderWorker
    """The folder that the agent or subagent is in."""
    added: list[str]
    """The folders that the user has added to the agent's workspace."""
    calls: dict[CallKey, dict[str, Involvement]] = field(default_factory=dict)
    """The folders that each of the hook's tool calls may change."""
    guessed: dict[CallKey, dict[str, Involvement]] = field(default_factory=dict)
    """The folders that a finished command names. They count only if its start was not seen."""
    barred: Path | None = None
    """A folder that a call would write to, and that an agent in a fork must leave alone."""
    targets: Targets = field(default_factory=Targets)


class Visit(NamedTuple):
    """A hook's part in one folder."""

    involvement: Involvement
    calls: tuple[ToolCall, ...]


def visits_for(conversation: OpenConversation, event: HookEvent, route: Route) -> dict[str, Visit]:
    """The folders that get a tool's hook. A call ends in the folders where it began."""
    begun = conversation.calls
    if event.moment not in (HookType.BEFORE_TOOL, HookType.AFTER_TOOLS) or not event.calls:
        ours = [key for key in begun if key[0] == event.subagent]
        folders = {folder: how for key in ours for folder, how in begun[key].items()}
        if event.moment in (HookType.AFTER_TOOLS, HookType.SUBAGENT_ENDED):
            conversation.calls = {key: each for key, each in begun.items() if key not in ours}
        folders = folders or {route.here.id: Involvement.WORKS}
        return {folder: Visit(how, event.calls) for folder, how in folders.items()}
    visits: dict[str, Visit] = {}
    for call in event.calls:
        folders = route.calls[key := call_key(event, call)]
        if event.moment is HookType.BEFORE_TOOL:
            begun[key] = folders
        elif began_in := begun.pop(key, None):
            # A command can go where its text did not say, and an edit can create its folder.
            folders = (folders if call.edits or command_of(call) else {}) | began_in
        else:
            folders = route.guessed.get(key, {}) | folders
        for folder, how in folders.items():
            earlier = visits.get(folder, Visit(how, ()))
            visits[folder] = Visit(max(how, earlier.involvement), (*earlier.calls, call))
    return visits


async def plan_route(
    finder: FolderFinder, conversation: OpenConversation, event: HookEvent
) -> Route:
    added = [await finder.find(path, Evidence.GIVEN) for path in conversation.added]
    route = Route(
        await _where_it_is(finder, conversation, event), [each.id for each in added if each]
    )
    home, barred = finder.home.record, []
    if event.calls and home.is_fork:
        barred = [
            root for root in off_limits(finder.shared.reader, home) if root != route.here.root
        ]
    for call in event.calls:
        found = await _folders_named(finder, event, call, route, barred)
        if not (call.edits and found) or not set(call.edits).isdisjoint(route.targets.outside):
            found[route.here.id] = Involvement.WORKS
        for folder in [each for each in finder.visited if each.id in found and not call.read_only]:
            for other in finder.overlapping(folder):
                found.setdefault(other.id, Involvement.NAMED)
        if event.moment is HookType.BEFORE_TOOL and not (call.edits or call.read_only):
            found = dict.fromkeys(route.added, Involvement.NAMED) | found
            if home.is_fork and (original := await _idle(finder, str(home.origin))):
                found.setdefault(original.id, Involvement.POSSIBLE)
        route.calls[call_key(event, call)] = found
    return route


async def _where_it_is(
    finder: FolderFinder, conversation: OpenConversation, event: HookEvent
) -> FolderWorker:
    last = await finder.folders.of(conversation.current)
    if (event.cwd == last.root and not last.record.worktree) or not os.path.isdir(event.cwd):
        return last
    return await finder.find(event.cwd, Evidence.WRITTEN) or last


async def _folders_named(
    finder: FolderFinder, event: HookEvent, call: ToolCall, route: Route, barred: list[Path]
) -> dict[str, Involvement]:
    named, found = named_paths(call, event.cwd), {}
    for paths, evidence in (
        (named.entered, Evidence.ENTERED),
        (named.mentioned, Evidence.MENTIONED),
    ):
        for path in dict.fromkeys(paths):
            if worker := await finder.find(path, evidence):
                found[worker.id] = Involvement.NAMED
    recorded = set()
    for path in list(dict.fromkeys(named.written))[: None if call.edits else WRITTEN_LIMIT]:
        worker = await finder.find(path, Evidence.WRITTEN)
        if worker and worker.root in barred:
            route.barred = worker.root
        elif worker:
            found[worker.id] = Involvement.WORKS
        if worker and _is_a_workplace(finder, route, worker):
            recorded.add(path)
    if event.moment is HookType.BEFORE_TOOL:
        _add_targets(finder, call, named, recorded, route)
    # A path with spaces in it, inside a script, is not among the mentions.
    for root in (root for root in barred if f"{root}/" in (command_of(call) or "")):
        if worker := await finder.find(root, Evidence.MENTIONED):
            found[worker.id] = Involvement.NAMED
    if event.moment is HookType.BEFORE_TOOL or call.edits:
        return found
    # The command may have left the directory that its paths start from, so add only new folders.
    route.guessed[call_key(event, call)] = found
    return {each: how for each, how in found.items() if not head_of(finder.shared.reader, each)}


def _is_a_workplace(finder: FolderFinder, route: Route, worker: FolderWorker) -> bool:
    """Whether the user would look for a loss in this folder's own timeline.

    Nobody looks in a plain folder that is recorded only because a tool wrote there, so the agent's
    own folder guards those files too.
    """
    is_given = worker in (finder.home, route.here) or worker.id in route.added
    is_ours = worker.project == finder.home.project or worker.root == route.barred
    return is_given or is_ours or is_repository(worker.root)


def _add_targets(
    finder: FolderFinder, call: ToolCall, named: NamedPaths, recorded: set[str], route: Route
) -> None:
    destroyed, targets = [*call.edits, *named.destroyed], route.targets
    targets.destroyed += destroyed
    targets.in_place += [*call.edits, *named.in_place]
    targets.text += command_of(call) or " ".join(call.edits)
    targets.outside += (path for path in destroyed if path not in recorded)
    if targets.outside:
        targets.temporary = list(filter(finder.is_scratch, targets.outside[:WRITTEN_LIMIT]))
        roots = (each.root for each in finder.visited if _is_a_workplace(finder, route, each))
        targets.excluded = tuple(map(str, (*roots, *data_folders(finder.shared.home))))


async def _idle(finder: FolderFinder, folder: str) -> FolderWorker | None:
    """A folder's worker, unless it is gone, or a change there could be another agent's."""
    if any(each.working or each.background for each in finder.shared.conversations.all(folder)):
        return None
    worker = await finder.folders.of(folder)
    return worker if os.path.isdir(worker.root) else None
