"""What git did in a checkout since its folder's latest checkpoint."""

import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import dropwhile, groupby
from pathlib import Path
from posixpath import dirname

import msgspec

from ..model.records import Checkpoint, Folder
from ..objects.notes import Notes
from ..objects.store import ObjectStore
from ..workspace.coverage import ancestors
from ..workspace.git_moves import (
    NOTHING,
    BlobChange,
    GitState,
    Move,
    blob_changes,
    blobs_at,
    commits_named,
    git_state,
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
    prefix: str
    """The checkout's path in the folder, with a final slash. Empty for the folder's own."""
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
                made += [(m.new,) if m.ends_a_merge else _pair(m.new, m.old) for m in moves]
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

    def stashed(self) -> Commits:
        """What the latest stash held beforehand. Its third parent has any untracked files."""
        stash = self.before.state.stash
        untracked = commits_named(self.root, [f"{stash}^3"])
        return [(stash, self.after.head or ""), *((each, NOTHING) for each in untracked)]

    def blob_changes(self, commits: Commits) -> dict[str, list[BlobChange]] | None:
        """By path in the folder."""
        found = blob_changes(self.root, commits)
        return found and {self.prefix + path: changes for path, changes in found.items()}

    def blobs_in_head(self, paths: list[str]) -> dict[str, str]:
        inner = [path.removeprefix(self.prefix) for path in paths]
        found = blobs_at(self.root, self.after.head or "HEAD", inner)
        return {self.prefix + path: blob for path, blob in found.items()}

    def _counts(self, move: Move) -> bool:
        """The reflog does not say whether a reset wrote any file, but the command does."""
        is_reset = move.action.startswith("reset:") and re.search(r"\breset\b", self.label)
        return not is_reset or bool(re.search(r"--(hard|keep|merge)\b", self.label))


def take_git_activities(
    store: ObjectStore,
    folder: Folder,
    state: GitState | None,
    label: str,
    parent: Checkpoint | None,
    changed: Iterable[str],
) -> list[GitActivity]:
    """The activity of the folder's own checkout up to `state`, and then of those inside it.

    Only submodules and clones that hold a changed path count. The next checkpoint's starts here.
    """
    above = {inner for each in set(map(dirname, changed)) for inner in (*ancestors(each), each)}
    nested = sorted(
        each for each in above if each and os.path.lexists(f"{folder.root}/{each}/.git")
    )
    take = partial(_take, Notes(store.path, "git-marks"), folder, label, parent)
    return [take("", state), *(take(f"{each}/", None) for each in nested)]


def _take(
    marks: Notes,
    folder: Folder,
    label: str,
    parent: Checkpoint | None,
    prefix: str,
    state: GitState | None,
) -> GitActivity:
    root, name = Path(folder.root, prefix), f"{folder.id}-{zlib.crc32(os.fsencode(prefix)):x}"
    state, head = state or git_state(root), head_commit(root)
    # The writer may be behind the agent, whose next command may have moved HEAD.
    if later := moves_in(read_reflog(root, state.log_size)):
        head = later[0].old if later[0].old.strip("0") else None
    try:
        before = msgspec.json.decode(marks.read(name) or b"", type=Mark)
    except msgspec.DecodeError:  # There is none yet, or a power cut tore it.
        before = Mark(head=parent.git_head if parent and not prefix else None)
    if (before.state, before.head) == (state, head):
        return GitActivity(root, prefix, label, before, before, [])
    log = read_reflog(root)[: state.log_size]
    after, moves = Mark(state, head, log[-200:]), []
    marks.write(name, msgspec.json.encode(after))
    if before.log_end and log.endswith(before.log_end, 0, before.state.log_size):
        moves = moves_in(log[before.state.log_size :])
    elif parent:
        since = int(datetime.fromisoformat(parent.created_at).timestamp())
        moves = [move for move in moves_in(log) if move.at >= since]
    return GitActivity(root, prefix, label, before, after, moves)


def _is_new_work(move: Move) -> bool:
    return move.is_new_work


def _pair(new: str, old: str | None) -> tuple[str, ...]:
    return new, old if old and old.strip("0") else NOTHING
