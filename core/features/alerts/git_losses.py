"""What git still holds after a step, and what the step destroyed in git."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ...gitstate.commits import Commits
from ...gitstate.events import KINDS, named_stashes
from ...gitstate.state import (
    HEAD,
    INDEX,
    REFS,
    REPOSITORY,
    STASH,
    State,
    commit_of,
    is_local_ref,
    listed_stashes,
    objects_in,
    short_name,
    target_of,
)
from ...gitstate.store import StateStore
from ...model.git import GitAction
from ...workspace.coverage import ancestors
from ...workspace.git_moves import blobs_at, git_hash
from ...workspace.roots import is_repository, repository_of
from .step import Destroyed, Step, Verb

MOST_REFS = 10
"""How many of a step's changed refs are asked about, as each takes a run of git."""
_WITH_GIT = ("--git",)


class GitAfterStep:
    """It reads the checkpoint's saved state, because the agent has gone on to its next command."""

    def __init__(self, step: Step, store: StateStore) -> None:
        self._step, self._store = step, store
        saved = step.checkpoint.git_changes
        self._changes = store.load_changes(saved)[1] if saved else {}

    @cached_property
    def _state(self) -> State | None:
        """If the step deleted the repository, this is the one that comes back."""
        id = self._changes.get(REPOSITORY, (None,))[0] or self._step.checkpoint.git_state
        return self._store.load(id) if id else None

    @cached_property
    def _commits(self) -> Commits:
        assert self._state
        return Commits(self._store.readable(self._state, self._step.root))

    def losses(self, changed_files: bool) -> Iterator[Destroyed]:
        start = self._step.turn_start
        actions = {each.action for each in self._step.checkpoint.git_events if each.destructive}
        if not (actions and self._state):
            return
        if REPOSITORY in self._changes:
            if start is None or start.git_state:  # or else the turn made it
                yield Destroyed(Verb.DELETED, ".git", _WITH_GIT)
            return
        refs = {n: c for n, c in self._changes.items() if is_local_ref(n) and c[0] != c[1]}
        tips = [v for n, v in self._state.items.items() if n == HEAD or n.startswith(REFS)]
        tips = [each for each in tips if not target_of(each)]
        keeps_work = not changed_files or self._step.commands.rewrites_commits
        for name, (old, new) in list(refs.items())[:MOST_REFS]:
            # After a soft reset, an amend or a rebase, the work is still there.
            is_soft = name == self._state.branch_ref and keeps_work
            if not old or (new and (is_soft or GitAction.RESET not in actions)):
                continue
            if self._commits.only_in(old, tips):
                kind = next(one for prefix, (one, _) in KINDS.items() if name.startswith(prefix))
                what = f"commits of {short_name(name)}" if new else f"{kind} {short_name(name)}"
                yield Destroyed(Verb.DROPPED if new else Verb.DELETED, what, _WITH_GIT)
        left = self._changes.get(HEAD, (None,))[0]
        is_folded = keeps_work and self._step.commands.runs("reset|rebase|pull")
        was_detached = left and not target_of(left) and GitAction.SWITCH in actions
        if left and was_detached and not is_folded and self._commits.only_in(left, tips):
            yield Destroyed(Verb.DROPPED, "commits of a detached HEAD", _WITH_GIT)
        before, after = map(listed_stashes, self._changes.get(STASH, (None, None)))
        gone = [line for commit, line in before.items() if commit not in after]
        if (
            gone
            and GitAction.DELETE in actions
            and not self._step.commands.runs(r"stash (pop|branch)")
        ):
            yield Destroyed(Verb.DROPPED, named_stashes(gone), _WITH_GIT)

    def versions(self, paths: list[str]) -> dict[str, set[str]]:
        """For each path, the blobs that a commit, a stash or the index has for it."""
        found: dict[str, set[str]] = defaultdict(set)
        if state := self._state:
            for commit in self._commits_to_ask(state):
                for path, blob in self._commits.blobs(commit, paths).items():
                    found[path].add(blob)
            index = self._store.index_of(state)
            for path in paths:
                found[path].update(objects_in(INDEX, index.get(INDEX + path)))
        for top, inside in self._in_other_repositories(paths).items():
            for commit in (HEAD, "", "refs/stash"):
                for name, blob in blobs_at(top, commit, list(inside)).items():
                    found[inside[name]].add(blob)
        return found

    def _commits_to_ask(self, state: State) -> Iterable[str]:
        earlier = {**state.items, **{name: old for name, (old, _) in self._changes.items()}}
        moved = [new for n, (_, new) in self._changes.items() if is_local_ref(n)][:MOST_REFS]
        stash = list(listed_stashes(state.items.get(STASH)))[-1:]
        untracked = [f"{each}^3" for each in stash]
        every = state.commit, commit_of(earlier), *moved, *stash, *untracked
        return dict.fromkeys(filter(None, every))

    def _in_other_repositories(self, paths: list[str]) -> dict[Path, dict[str, str]]:
        """The paths in a repository inside or around the project, by their names in it."""
        root, found = self._step.root, defaultdict[Path, dict[str, str]](dict)
        around = None if self._state else repository_of(root)
        inner = {f for f in {f for p in paths for f in ancestors(p)} if is_repository(root / f)}
        for path in paths:
            if top := next((root / f for f in ancestors(path) if f in inner), around):
                found[top][str((root / path).relative_to(top))] = path
        return found


def is_among(data: bytes, blobs: set[str]) -> bool:
    """Whether git stores these bytes as one of the blobs, after any usual conversion."""
    digest = hashlib.sha256(data).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(data)}\n"
    forms = data, data.replace(b"\r\n", b"\n"), pointer.encode()
    return any(git_hash(n, b"blob", form) in blobs for n in set(map(len, blobs)) for form in forms)
