"""Which of the commits in HEAD's reflog the user made: those made while no agent's command ran.

Each look judges the entries that are new since the last one. In any doubt, they are not the user's.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..db.folders import open_gaps
from ..gitstate.own_commits import MOST_KEPT, commits_since, load_judged, save_judged
from ..workspace.roots import repository_of
from ..workspace.usergit import git_folders
from .authorship import Authorship, RunningTool
from .call_timing import Activity
from .location import Location
from .shared import Shared


@dataclass
class Committers:
    location: Location
    authorship: Authorship
    shared: Shared
    _stamp: tuple[int, int] | None = None

    def by_user(self) -> list[str]:
        """Call it from a thread, in the folder's worker."""
        self.judge(tuple(self.authorship.tools))
        judged = load_judged(self.location.store.path, self.location.record.id)
        return [move.new for move in judged.by_user] if judged else []

    def judge(self, tools: Sequence[RunningTool]) -> None:
        """`tools` have been running since the last look."""
        top, stamp = repository_of(self.location.root), (0, 0)
        with suppress(OSError):
            if top:
                status = os.stat(git_folders(top)[0] / "logs" / "HEAD")
                stamp = status.st_size, status.st_mtime_ns
        if stamp == self._stamp:
            return
        store, folder = self.location.store.path, self.location.record.id
        earlier = load_judged(store, folder)
        commits, judged = commits_since(top, earlier)
        own = [each for each in commits if self._is_users(tools, each.at, stamp[1] / 1e9)]
        judged.by_user = [*(earlier.by_user if earlier else ()), *own][-MOST_KEPT:]
        if judged != earlier:
            save_judged(store, folder, judged)
        self._stamp = stamp

    def _is_users(self, tools: Sequence[RunningTool], *times: float) -> bool:
        shared, folder = self.shared, self.location.record.id
        commands = [tool.timing for tool in tools if tool.paths is None]
        if any(not e or any(e.activity(at) is not Activity.IDLE for at in times) for e in commands):
            return False
        # An earlier daemon saw this turn begin, and knew of its calls.
        unseen_turn = any(
            each.working and not each.prompted_at and not each.turn_folders.prompt
            for each in shared.conversations.all(folder)
        )
        missed = shared.home.missed_hooks.exists() or open_gaps(shared.reader, folder)
        return not (self.authorship.background or unseen_turn or missed)
