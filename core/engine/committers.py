"""Which of the commits in HEAD's reflog the user made: those that no agent can have made.

Each look judges the entries that are new since the last one. In any doubt, they are not the user's.
An agent can commit through a command, a background task, or a hook of its own.
"""

import asyncio
import math
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..db.folders import open_gaps
from ..gitstate.own_commits import MOST_KEPT, commits_since, load_judged, save_judged
from ..model.errors import StoreError
from ..processes import CLOCK_TICK, Process, uptime
from ..workspace.roots import repository_of
from ..workspace.usergit import git_folders
from .agent_children import Usage, children_of, usage_under
from .authorship import Authorship, RunningTool
from .call_timing import Activity
from .conversations import OpenConversation
from .location import Location
from .shared import Shared

HOOK_SPREAD_SECONDS = 1
"""How long before turntree's hook an agent may start its other hooks for the same event."""
LONGEST_HOOK_SECONDS = 600
POLL_SECONDS = 0.01


@dataclass
class Committers:
    location: Location
    authorship: Authorship
    shared: Shared
    hooks: set[Process] = field(default_factory=set)
    """The hooks that agents started as their turns ended, until their commits have been judged."""
    _tasks: dict[str, tuple[list[Process], Usage | None]] = field(default_factory=dict)
    """By conversation, the processes that its last turn left in the background, as they were."""
    _stamp: tuple[int, int] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def by_user(self) -> list[str]:
        """Call it from a thread, in the folder's worker."""
        self.judge(tuple(self.authorship.tools))
        judged = load_judged(self.location.store.path, self.location.record.id)
        return [move.new for move in judged.by_user] if judged else []

    def judge(self, tools: Sequence[RunningTool], in_turn: bool = False) -> None:
        """`tools` have been running since the last look."""
        with self._lock:
            top, stamp = repository_of(self.location.root), (0, 0)
            with suppress(OSError):
                if top:
                    status = os.stat(git_folders(top)[0] / "logs" / "HEAD")
                    stamp = status.st_size, status.st_mtime_ns
            if stamp == self._stamp:
                return
            store, folder = self.location.store.path, self.location.record.id
            earlier, written = load_judged(store, folder), stamp[1] / 1e9
            commits, judged = commits_since(top, earlier)
            busy_since = -math.inf if in_turn or not commits else self._busy_since()
            own = [
                each
                for each in commits
                if min(each.at + 1, written) < busy_since  # git's times are whole seconds
                if not _may_have_run(tools, each.at, written)
            ]
            judged.by_user = [*(earlier.by_user if earlier else ()), *own][-MOST_KEPT:]
            if judged != earlier:
                save_judged(store, folder, judged)
            self._stamp = stamp

    async def catch_up(self, in_turn: bool = False) -> None:
        """Judge now, without a look."""
        with suppress(StoreError):  # the next look meets it too, and reports it
            await asyncio.to_thread(self.judge, tuple(self.authorship.tools), in_turn)

    async def note_processes(
        self, conversation: OpenConversation, agent: Process, after: float
    ) -> None:
        """Note what an agent has running at its last hook. The one before came at `after`."""
        if not repository_of(self.location.root):
            return
        children = await asyncio.to_thread(children_of, agent)
        ours = min(
            (each.started for each, is_ours in children.items() if is_ours), default=uptime()
        )
        others = {each for each, is_ours in children.items() if not is_ours}
        hooks = {e for e in others if e.started_since(max(after, ours - HOOK_SPREAD_SECONDS))}
        self._tasks.pop(conversation.id, None)
        if conversation.background:
            tasks = [each for each in others - hooks if each.started_since(conversation.busy_since)]
            self._tasks[conversation.id] = tasks, await asyncio.to_thread(usage_under, tasks)
        await self.catch_up()
        if hooks := hooks - self.hooks:
            self.hooks |= hooks
            self.shared.spawn(self._wait_for(hooks))

    async def _wait_for(self, hooks: set[Process]) -> None:
        began = time.monotonic()
        while any(each.alive() for each in hooks):
            if (waited := time.monotonic() - began) > LONGEST_HOOK_SECONDS:
                break
            await asyncio.sleep(max(POLL_SECONDS, waited / 100))
        await self.catch_up()
        self.hooks -= hooks

    def _busy_since(self) -> float:
        """The time from which an agent may have committed, other than through a tool call."""
        shared, folder = self.shared, self.location.record.id
        missed = shared.home.missed_hooks.exists() or open_gaps(shared.reader, folder)
        if missed or self.hooks or not all(map(self._ran_nothing, {*self.authorship.background})):
            return -math.inf
        here, booted = shared.conversations.all(folder), time.time() - uptime()
        turns = [each.progress.began.timestamp() for each in here if each.working]
        hooks = (
            booted + child.started + CLOCK_TICK  # start times are rounded down
            for agent in {each.process for each in here}
            for child, is_ours in children_of(agent).items()
            if is_ours
        )
        return min((*turns, *hooks), default=math.inf)

    def _ran_nothing(self, session: str) -> bool:
        """Whether its background tasks have only waited or served, as a dev server does."""
        own = self.shared.conversations.all(session=session)
        tasks = [self._tasks.get(each.id, ([], None)) for each in own if each.background]
        return bool(tasks) and all(then and usage_under(each) == then for each, then in tasks)


def _may_have_run(tools: Sequence[RunningTool], *times: float) -> bool:
    commands = [tool.timing for tool in tools if tool.paths is None]
    return any(not e or any(e.activity(at) is not Activity.IDLE for at in times) for e in commands)
