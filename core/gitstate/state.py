"""A repository's state as named items, and the changes between two states.

| Item | Value |
|---|---|
| `HEAD`, `refs/...` | An object id, or `ref: ` and a ref's name |
| `stash` | A line for each stash, oldest first: its commit, who made it and when, and its message |
| `index PATH` | A line for each stage: flag, mode, blob and stage |
| `config KEY` | Its values, each ending with a NUL |
| `file NAME` | The mode and content of a file in `.git`, such as a hook |
| `repository` | Only in changes, when `.git` came or went: the id of the whole state |
| `objects` | Only in a plan: the id of a state whose objects the repository has lost |
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..model.git import GitPosition

HEAD, STASH, REPOSITORY, OBJECTS = "HEAD", "stash", "repository", "objects"
REFS, BRANCHES, TAGS = "refs/", "refs/heads/", "refs/tags/"
INDEX, CONFIG, FILE = "index ", "config ", "file "
SYMBOLIC = "ref: "
SHALLOW = f"{FILE}shallow"
_WHOLE = REPOSITORY, OBJECTS

OBJECT_ID = re.compile(r"\b(?:[0-9a-f]{40}|[0-9a-f]{64})\b")

Change = tuple[str | None, str | None]
"""An item's old and new value. None means that it is absent."""
Changes = dict[str, Change]


@dataclass(frozen=True, eq=False)
class State:
    id: str
    items: Mapping[str, str]
    """All but the index, which can be large."""
    index: tuple[str, ...] | None
    """The stored parts of the index's listing. None if git could not read it."""
    operation: str | None
    """What is in progress, such as `merge`."""
    created: int
    """Differs in a repository that was made anew."""
    linked: bool
    """Whether `.git` is a file that points elsewhere, as in a worktree."""
    hash: str

    @property
    def branch_ref(self) -> str | None:
        return target_of(self.items.get(HEAD))

    @property
    def commit(self) -> str | None:
        return commit_of(self.items)

    @property
    def position(self) -> GitPosition:
        return GitPosition(self.commit, self.branch_ref and short_name(self.branch_ref))

    def is_replaced_by(self, later: "State") -> bool:
        """As after `rm -rf .git && git init`. A copy of the folder is new too, but has its refs."""
        refs = [name for name in self.items if name.startswith(REFS)]
        kept = any(self.items[name] == later.items.get(name) for name in refs)
        return self.created != later.created and not kept


def target_of(value: str | None) -> str | None:
    """The ref that a symbolic ref points at."""
    return value.removeprefix(SYMBOLIC) if value and value.startswith(SYMBOLIC) else None


def commit_of(items: Mapping[str, str | None], name: str = HEAD) -> str | None:
    value = items.get(name)
    for _ in range(5):  # git's own limit
        if not (target := target_of(value)):
            return value
        value = items.get(target)
    return None


def short_name(ref: str) -> str:
    return ref.removeprefix(BRANCHES) if ref.startswith(BRANCHES) else ref.removeprefix(TAGS)


def is_local_ref(name: str) -> bool:
    return name.startswith((BRANCHES, TAGS))


def branch_of_setting(name: str) -> str | None:
    prefix = f"{CONFIG}branch."
    branch = name.removeprefix(prefix).rpartition(".")[0] if name.startswith(prefix) else ""
    return BRANCHES + branch if branch else None


def difference(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    names = {name for name, _ in old.items() ^ new.items()}
    return {name: (old.get(name), new.get(name)) for name in sorted(names)}


def under(prefix: str, changes: Changes) -> Changes:
    """The changes of one kind, by the rest of their names."""
    return {n.removeprefix(prefix): c for n, c in changes.items() if n.startswith(prefix)}


def combined(series: Iterable[Changes]) -> Changes:
    """The net effect. Where someone else moved an item in between, only what followed counts."""
    net: Changes = {}
    for changes in series:
        for name, (old, new) in changes.items():
            first, last = net.get(name, (old, old))
            if name == STASH and last != old:
                first, last = with_stashes(old, last, first), old
            net[name] = (first if last == old else old), new
    return net


def with_context(changes: Changes, state: State | None) -> Changes:
    """Add HEAD and its branches, changed or not, so that a later move of theirs can be noticed.

    `state` may be the one before the changes, or the one after.
    """
    if not (state and changes):
        return changes
    names = filter(None, (HEAD, state.branch_ref, *map(target_of, changes.get(HEAD, ()))))
    return {name: (state.items.get(name), state.items.get(name)) for name in names} | changes


def moves_checkout(changes: Changes) -> bool:
    """Whether HEAD or its branch changed. The changes must have their context."""
    head = changes.get(HEAD, (None, None))
    branch = changes.get(target_of(head[1]) or HEAD, head)
    return head[0] != head[1] or branch[0] != branch[1]


def stashes(value: str | None) -> dict[str, str]:
    """Each stash's line, by its commit, oldest first."""
    return {line.partition(" ")[0]: line for line in (value or "").split("\n") if line}


def listed_stashes(value: str | None) -> dict[str, str]:
    """Without a lone commit, which is what `git reflog expire` leaves of the list."""
    return {commit: line for commit, line in stashes(value).items() if line != commit}


def stash_message(line: str) -> str:
    return line.partition("\t")[2]


def with_stashes(now: str | None, old: str | None, new: str | None) -> str | None:
    """The list `now`, changed as from `old` to `new`. Stashes that neither has stay on top."""
    present, before, after = stashes(now), stashes(old), stashes(new)
    # One that was stored again under another message keeps that.
    renamed = {c: line for c, line in listed_stashes(now).items() if after.get(c) != c}
    kept = [renamed.get(c, line) for c, line in after.items() if c in present or c not in before]
    later = [line for c, line in present.items() if c not in before and c not in after]
    return "\n".join(kept + later) or None


def objects_in(name: str, value: str | None) -> list[str]:
    """The objects that an item needs. A submodule's commit is in another repository."""
    if not value or name.startswith((CONFIG, FILE)) or name in _WHOLE or target_of(value):
        return []
    if name.startswith(INDEX):
        stages = (line.split(" ") for line in value.split("\n"))
        return [blob for flag, mode, blob, _ in stages if mode != "160000" and flag != "I"]
    return list(stashes(value)) if name == STASH else [value]
