"""What git did in a checkout since its folder's latest checkpoint."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile, groupby
from pathlib import Path

import msgspec

from ..model.records import Checkpoint, Folder
from ..objects.notes import Notes
from ..objects.store import ObjectStore
from ..workspace.git_moves import (
    GitState,
    Move,
    commits_named,
    moves_in,
    names_in,
    read_reflog,
    runs_git,
)
from ..workspace.usergit import head_commit

Commits = list[tuple[str, ...]]
"""Each is a commit, and the one to compare it with unless that is its parents."""


class Mark(msgspec.Struct, frozen=True):
    """A checkout as it was at a checkpoint."""

    state: GitState = GitState()
    head: str | None = None
    log_end: bytes = b""
    """The last bytes of the reflog, to tell whether git has since rewritten it."""


@dataclass
class GitActivity:
    root: Path
    label: str
    """The label of the step, or nothing."""
    before: Mark
    after: Mark
    moves: list[Move]

    @property
    def may_have_written(self) -> bool:
        was, now = self.before.state, self.after.state
        return bool(self.after.head) and (
            runs_git(self.label)
            or (was.stash, was.unfinished) != (now.stash, now.unfinished)
            or any(move.ends_a_merge or not move.is_new_work for move in self.moves)
        )

    def commits(self) -> tuple[Commits, Commits, Commits]:
        """What git brought in; what was newly committed; and what of that may be only a copy."""
        start, head = self.before.head, self.after.head or ""
        brought: Commits = []
        made: Commits = []
        names = names_in(self.label)
        for is_new_work, group in groupby(filter(self._counts, self.moves), _is_new_work):
            moves = list(group)
            if is_new_work:
                made += [_pair(m.new, None if m.ends_a_merge else m.old) for m in moves]
                names += [f"{move.new}^2" for move in moves if move.ends_a_merge]
            else:  # Only the net effect counts: going away and back brings nothing in.
                brought.append(_pair(moves[-1].new, moves[0].old))
        if start != head and not self.moves:  # there is no reflog
            by_git = runs_git(self.label) and not re.search(r"\bcommit\b", self.label)
            (brought if by_git else made).append(_pair(head, start))
        stopped = set(self.after.state.unfinished) - set(self.before.state.unfinished)
        brought += [(commit, head) for commit in stopped]
        named: Commits = [(commit, start or head) for commit in commits_named(self.root, names)]
        # `git merge --squash` and a commit look like new work, but their source is older.
        newer = {head, *(move.new for move in dropwhile(lambda m: not m.is_new_work, self.moves))}
        copied = [pair for pair in named if pair[0] not in newer] if made else []
        return list(dict.fromkeys(brought + named)), made, copied

    def _counts(self, move: Move) -> bool:
        """The reflog does not say whether a reset wrote any file, but the command does."""
        is_reset = move.action.startswith("reset:") and re.search(r"\breset\b", self.label)
        return not is_reset or bool(re.search(r"--(hard|keep|merge)\b", self.label))


def take_git_activity(
    store: ObjectStore,
    folder: Folder,
    state: GitState | None,
    label: str,
    parent: Checkpoint | None,
) -> GitActivity:
    """Read the activity up to `state`. The next checkpoint's starts from there."""
    root, marks = Path(folder.root), Notes(store.path, "git-marks")
    state, head = state or GitState(), head_commit(root)
    # The writer may be behind the agent, whose next command may have moved HEAD.
    if later := moves_in(read_reflog(root, state.log_size)):
        head = later[0].old if later[0].old.strip("0") else None
    try:
        before = msgspec.json.decode(marks.read(folder.id) or b"", type=Mark)
    except msgspec.DecodeError:  # There is none yet, or a power cut tore it.
        before = Mark(head=parent.git_head if parent else None)
    if (before.state, before.head) == (state, head):
        return GitActivity(root, label, before, before, [])
    log = read_reflog(root)[: state.log_size]
    after, moves = Mark(state, head, log[-200:]), []
    marks.write(folder.id, msgspec.json.encode(after))
    if before.log_end and log.endswith(before.log_end, 0, before.state.log_size):
        moves = moves_in(log[before.state.log_size :])
    elif parent:
        since = int(datetime.fromisoformat(parent.created_at).timestamp())
        moves = [move for move in moves_in(log) if move.at >= since]
    return GitActivity(root, label, before, after, moves)


def _is_new_work(move: Move) -> bool:
    return move.is_new_work


def _pair(new: str, old: str | None) -> tuple[str, ...]:
    return (new, old) if old and old.strip("0") else (new,)
