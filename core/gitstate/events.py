"""What happened between two states, in words. There are few events, however many refs changed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..model.git import GitAction, GitEvent
from ..text import clip, legible_name, plural, some
from ..workspace.git_moves import git_hash, moves_in
from ..workspace.usergit import git_folders
from .commits import SUBJECT_WIDTH, Commit, Commits
from .state import (
    BRANCHES,
    HEAD,
    INDEX,
    REFS,
    STASH,
    TAGS,
    Changes,
    State,
    listed_stashes,
    objects_in,
    short_name,
    stash_message,
    target_of,
    under,
)

MOST_NAMED = 3
"""More changes of one kind than this become one event."""
MOST_PATHS = 5000
LARGEST_COMPARED = 1 << 20
REFLOG_TAIL = 1 << 16
_MAKES = re.compile(r"commit|cherry-pick|revert|.*(Merge made|\(pick\)|\(continue\))")
_FETCHED_TAG = re.compile(r"^(\w+)\t[^\t]*\ttag '(\S+)' of ", re.M)
KINDS = {BRANCHES: ("branch", "branches"), TAGS: ("tag", "tags")}


def events_between(
    old: State | None, new: State | None, changes: Changes, commits: Commits, root: Path
) -> list[GitEvent]:
    """`changes` are those to describe, which may leave out what another worktree did."""
    if new is None:
        return [GitEvent(GitAction.DELETE, "Deleted .git, the repository", True)] if old else []
    if old is None:
        at = f", at {commits.quoted(new.commit)}" if new.commit else ""
        return [GitEvent(GitAction.CREATE, f"Created a git repository{at}")]
    if old.is_replaced_by(new):
        return [GitEvent(GitAction.DELETE, "Replaced .git with a new repository", True)]
    return list(_Events(old, new, dict(changes), commits, root).all())


def counted(prefix: str, names: list[str]) -> str:
    """Such as `branch topic` or `5 tags: a, b, c and 2 more`."""
    one, many = KINDS[prefix]
    return f"{one} {some(names)}" if len(names) == 1 else f"{len(names):,} {many}: {some(names)}"


def named_stashes(lines: list[str]) -> str:
    if len(lines) > 1:
        return plural(len(lines), "stash", "stashes")
    return f'stash "{clip(stash_message(lines[0]), SUBJECT_WIDTH)}"'


@dataclass
class _Events:
    old: State
    new: State
    changes: Changes
    commits: Commits
    root: Path
    committed: bool = False

    def all(self) -> Iterator[GitEvent]:
        yield from self._renames()
        yield from self._head()
        for prefix in KINDS:
            yield from self._refs(prefix)
        yield from self._stashes()
        yield from self._operation()
        yield from self._staged()

    def _renames(self) -> Iterator[GitEvent]:
        refs = under(BRANCHES, self.changes)
        gone = [name for name, (_, new) in refs.items() if new is None]
        made = [name for name, (old, _) in refs.items() if old is None]
        if len(gone) == len(made) == 1 and refs[gone[0]][0] == refs[made[0]][1]:
            old, new = BRANCHES + gone[0], BRANCHES + made[0]
            if (self.old.branch_ref == old) == (self.new.branch_ref == new):
                del self.changes[old], self.changes[new]
                if self.old.branch_ref == old:
                    self.changes.pop(HEAD, None)
                yield GitEvent(GitAction.MOVE, f"Renamed branch {some(gone)} to {some(made)}")

    def _head(self) -> Iterator[GitEvent]:
        old, new = self.changes.get(HEAD, (None, None))
        if old == new or {self.old.operation, self.new.operation} & {"rebase", "bisect"}:
            return
        if ref := self.new.branch_ref:
            is_new = ref not in self.old.items
            name = f"{'new ' * is_new}branch {legible_name(short_name(ref))}"
            yield GitEvent(GitAction.SWITCH, f"Switched to {name}", self._leaves_commits())
            if is_new and ref in self.changes and self.new.commit:
                del self.changes[ref]
                yield from self._commits(short_name(ref), self._new_commits(self.new.commit))
        elif new and not target_of(old) and (made := self._new_commits(new)):
            yield from self._commits("a detached HEAD", made)
        elif new:
            words = f"Switched to a detached HEAD at {self.commits.quoted(new)}"
            yield GitEvent(GitAction.SWITCH, words, self._leaves_commits())

    def _leaves_commits(self) -> bool:
        left = None if self.old.branch_ref else self.old.commit
        return bool(left and self.commits.only_in(left, _tips(self.new)))

    def _refs(self, prefix: str) -> Iterator[GitEvent]:
        refs = under(prefix, self.changes)
        current = self.new.branch_ref or ""
        if current.startswith(prefix) and refs.get(name := short_name(current), (None, None))[1]:
            yield from self._moved_branch(name, *refs.pop(name))
        if gone := [name for name, (_, new) in refs.items() if new is None]:
            yield GitEvent(GitAction.DELETE, f"Deleted {counted(prefix, gone)}", True)
        made = [name for name, (old, _) in refs.items() if old is None]
        if made and prefix == TAGS:
            fetched = self._fetched_tags()
            made = [name for name in made if fetched.get(name) != refs[name][1]]
        if made:
            yield GitEvent(GitAction.CREATE, f"Created {counted(prefix, made)}")
        moved = [name for name, change in refs.items() if all(change)]
        if moved and (prefix == TAGS or len(moved) > MOST_NAMED):
            yield GitEvent(GitAction.MOVE, f"Moved {counted(prefix, moved)}", True)
        else:
            for name in moved:
                yield from self._moved_branch(name, *refs[name])

    def _fetched_tags(self) -> dict[str, str]:
        with suppress(OSError):
            listed = os.fsdecode((git_folders(self.root)[0] / "FETCH_HEAD").read_bytes())
            return {name: id for id, name in _FETCHED_TAG.findall(listed)}
        return {}

    def _moved_branch(self, branch: str, old: str | None, new: str | None) -> Iterator[GitEvent]:
        name = legible_name(branch)
        if not new or target_of(old) or target_of(new):
            yield GitEvent(GitAction.MOVE, f"Moved branch {name}")
            return
        added = self.commits.only_in(new, [old])
        dropped = self.commits.only_in(old, [new]) if old else []
        made = self._new_commits(new) if added else []
        subjects = {each.subject for each in added}
        self.committed |= bool(made)
        if not (added or dropped):  # git cannot say
            yield GitEvent(GitAction.MOVE, f"Moved branch {name}", bool(old))
        elif made and not dropped:
            yield from self._commits(branch, made)
        elif not dropped:
            words = f"Fast-forwarded {name} by {plural(len(added), 'commit')} to {added[0].quoted}"
            yield GitEvent(GitAction.MOVE, words)
        elif made and len(added) == len(dropped) == 1 and added[0].parents == dropped[0].parents:
            yield GitEvent(GitAction.COMMIT, f"Amended {added[0].quoted} on {name}")
        elif made and all(each.subject in subjects for each in dropped):
            words = f"Rebased {plural(len(dropped), 'commit')} of {name}, up to {added[0].quoted}"
            yield GitEvent(GitAction.MOVE, words)
        else:
            lost = dropped[0].quoted if len(dropped) == 1 else plural(len(dropped), "commit")
            words = f"Reset {name} to {self.commits.quoted(new)}, dropping {lost}"
            yield GitEvent(GitAction.RESET, words, True)

    def _new_commits(self, tip: str) -> list[Commit]:
        fetched = (v for n, v in self.new.items.items() if n.startswith("refs/remotes/"))
        # What was committed here and then pushed is new all the same.
        ours = self._is_made_here(tip)
        return self.commits.only_in(tip, [*_tips(self.old), *(() if ours else _ids(fetched))])

    def _is_made_here(self, commit: str) -> bool:
        with suppress(OSError), open(git_folders(self.root)[0] / "logs" / HEAD, "rb") as log:
            log.seek(max(0, log.seek(0, 2) - REFLOG_TAIL))
            return any(m.new == commit and _MAKES.match(m.action) for m in moves_in(log.read()))
        return False

    def _commits(self, branch: str, made: list[Commit]) -> Iterator[GitEvent]:
        name, self.committed = legible_name(branch), self.committed or bool(made)
        if len(made) > MOST_NAMED:
            words = f"Made {plural(len(made), 'commit')} on {name}, up to {made[0].quoted}"
            yield GitEvent(GitAction.COMMIT, words)
            return
        for each in reversed(made):
            is_merge = " " in each.parents
            words = f"Merged into {name}: {each.quoted}"
            yield GitEvent(
                GitAction.COMMIT, words if is_merge else f"Committed {each.quoted} on {name}"
            )

    def _stashes(self) -> Iterator[GitEvent]:
        old, new = map(listed_stashes, self.changes.get(STASH, (None, None)))
        if gone := [line for commit, line in old.items() if commit not in new]:
            popped = len(gone) == 1 and self._is_applied(gone[0].partition(" ")[0])
            words = f"{'Popped' if popped else 'Dropped'} {named_stashes(gone)}"
            yield GitEvent(GitAction.DELETE, words, not popped)
        if made := [line for commit, line in new.items() if commit not in old]:
            self.committed = True
            yield GitEvent(GitAction.CREATE, f"Saved {named_stashes(made)}")

    def _is_applied(self, stash: str) -> bool:
        changed = list(self.commits.changed_blobs(stash).items())[:MOST_NAMED]
        return bool(changed) and all(self._file_holds(path, blob) for path, blob in changed)

    def _operation(self) -> Iterator[GitEvent]:
        old, new = self.old.operation, self.new.operation
        if new and new != old:
            yield GitEvent(GitAction.MOVE, f"Started a {new}, which is not finished")
        elif old and not new and not self.committed:
            self.committed = True  # what it had staged was git's, not the user's
            yield GitEvent(GitAction.MOVE, f"Ended the {old} without a commit")

    def _staged(self) -> Iterator[GitEvent]:
        """Paths whose staged version was in no commit, and that now are as in HEAD."""
        entries = under(INDEX, self.changes)
        if self.committed or self.new.operation or not entries:
            return
        paths = list(entries)[:MOST_PATHS]
        was = self.commits.blobs(self.old.commit, paths)
        same_commit = self.old.commit == self.new.commit
        now = was if same_commit else self.commits.blobs(self.new.commit, paths)
        lost = {}
        for path in paths:
            old, new = (next(iter(objects_in(INDEX, each)), None) for each in entries[path])
            if old and old not in (was.get(path), new) and new == now.get(path):
                lost[path] = old
        if not lost:
            return
        if len(lost) <= MOST_NAMED and all(self._file_holds(*each) for each in lost.items()):
            yield GitEvent(GitAction.STAGE, f"Unstaged {some(lost)}")
        else:
            yield GitEvent(GitAction.STAGE, f"Discarded staged changes to {some(lost)}", True)

    def _file_holds(self, path: str, blob: str) -> bool:
        file = self.root / path
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= LARGEST_COMPARED:
                return git_hash(len(blob), b"blob", file.read_bytes()) == blob
        return False


def _tips(state: State) -> set[str]:
    return _ids(v for n, v in state.items.items() if n == HEAD or n.startswith(REFS))


def _ids(values: Iterator[str]) -> set[str]:
    return {value for value in values if not target_of(value)}
