"""Deciding what to change in the user's repository, and what to leave as it is."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..text import legible_name, some
from ..workspace.coverage import ancestors
from .dot_git import REMAINS, holds_more, remains_in
from .index import items_in
from .program import Git, GitError, lines
from .purged import needed_by
from .reading import branches_in_use
from .state import (
    CONFIG,
    FILE,
    HEAD,
    INDEX,
    OBJECTS,
    REFS,
    REPOSITORY,
    SHALLOW,
    STASH,
    Changes,
    State,
    branch_of_setting,
    commit_of,
    difference,
    is_local_ref,
    moves_checkout,
    short_name,
    target_of,
    under,
    with_stashes,
)
from .store import StateStore

_NOT_MERGED = (
    *(f"{FILE}{name}" for name in ("config", "info/sparse-checkout", "shallow")),
    *(f"{CONFIG}{key}" for key in ("extensions.", "core.worktree", "core.sparse", "index.sparse")),
)
"""What describes one repository's layout, and would break another that has taken its place."""
_PARTIAL_CLONE = f"{CONFIG}extensions.partialclone"
_UNSAVED = "Not brought back, as their commits were not saved"


@dataclass
class GitPlan:
    now: State | None
    changes: Changes = field(default_factory=dict)
    """Each item's present value, and the one to give it."""
    left: list[str] = field(default_factory=list)
    checkout_stays: bool = False
    """Whether HEAD, its branch and the index had to be left as they are."""


@dataclass
class Planner:
    root: Path
    store: StateStore
    now: State | None

    def __post_init__(self) -> None:
        self._plan = GitPlan(self.now)

    def restore(self, then: State) -> GitPlan:
        """Put back what `then` has. Nothing made since is deleted."""
        plan, now, folder = self._plan, self.now, self.root / ".git"
        if then.operation and not (now and now.operation):
            plan.left.append(f"The {then.operation} that was in progress is not started again.")
        if now is None and then.linked:
            plan.left.append("Its repository was in another folder, so it is not created again.")
        elif now is None and os.path.lexists(folder) and not folder.is_dir():
            plan.left.append(".git points at a repository that is gone. Move it away.")
        elif now is None:
            plan.changes = {REPOSITORY: (None, then.id)}
            if unsaved := self.store.unsaved_refs(difference({}, then.items), then.hash):
                plan.left.append(f"{_UNSAVED}: {some(map(short_name, unsaved))}.")
            if then.index is None:
                plan.left.append("The index is not brought back, as git could not read it.")
            if remains_in(self.root):
                plan.left.append(f"What is left of .git is kept, in .git/{REMAINS}-*.")
        elif now.hash != then.hash:
            plan.left.append("The repository now has another kind of object id. Move .git away.")
        else:
            plan.changes = self._differences(then, now)
            if self._has_lost_objects(now):
                plan.changes[OBJECTS] = None, then.id
            if then.commit is None and (then.branch_ref or "") in now.items:
                self._leave_checkout("The branch had no commits then, and no branch is deleted")
            if then.index is None or now.index is None:
                plan.left.append("The index stays, as git could not read it.")
            self._leave_unsaved_refs(now)
            self._leave_what_is_unsafe(now)
            self._mark_shallow_commits(then, now)
        return plan

    def take_back(self, done: Changes, *, own: bool = False, whole: State | None = None) -> GitPlan:
        """Reverse changes. An item that has moved since stays.

        Only turntree's `own` change is taken back as far as removing `.git`. If all the files go
        back too, HEAD, its branch and the index become those of `whole`, even if they have moved.
        """
        plan, now = self._plan, self.now
        if REPOSITORY in done:
            return self._take_back_repository(done, own, whole)
        if now is None:
            plan.left += ["There is no repository here now."] if done else []
            return plan
        has_index = any(name.startswith(INDEX) for name in done)
        present, moved = {**now.items, **(self.store.index_of(now) if has_index else {})}, []
        for name, (old, new) in done.items():
            value = present.get(name)
            if name == STASH:
                plan.changes[name] = value, with_stashes(value, new, old)
            elif old == new or value == old or name in (OBJECTS, SHALLOW):
                continue
            elif value == new or (name.startswith(INDEX) and _blobs(value) == _blobs(new)):
                plan.changes[name] = value, old
            else:
                moved.append(name)
        if whole and (whole.commit or (whole.branch_ref or "") not in moved):
            checkout = self._checkout_of(whole, now)
            plan.changes |= checkout
            moved = [name for name in moved if name not in checkout]
        else:
            self._leave_a_moved_checkout(done, now)
        self._leave_what_is_unsafe(now)
        ref, had_no_commits = now.branch_ref or "", done.get(HEAD, (None,))[0] == now.items[HEAD]
        is_deleted = plan.changes.get(ref, ("", ""))[1] is None
        if is_deleted and not (HEAD in plan.changes or had_no_commits):
            self._leave_checkout(f"{legible_name(short_name(ref))} is checked out")
        self._name("Changed since", moved)
        if whole:
            self._mark_shallow_commits(whole, now)
        return plan

    def _has_lost_objects(self, now: State) -> bool:
        """As after `rm .git/objects/pack/*`, which leaves every ref as it was. It is a sample."""
        files = items_in(map(self.store.get, (now.index or ())[:1]))
        sample = needed_by([*now.items.items(), *files.items()], ())
        try:
            return bool(self._lacking(self.store.objects(now.hash).git.types(sample)))
        except GitError:  # carrying out the plan reports that
            return False

    def _lacking(self, objects: Collection[str]) -> set[str]:
        """Those that the user's repository does not have."""
        return set(objects).difference(Git.of_user(self.root, os.environ).types(objects))

    def _mark_shallow_commits(self, then: State, now: State) -> None:
        """For commits that come back without parents. A mark is never removed: `git gc` does it."""
        mode, _, marked = then.items.get(SHALLOW, "").partition(" ")
        present = now.items.get(SHALLOW)
        kept = (present or "").split()[1:]
        if self._plan.changes and (added := self._lacking(set(marked.split()).difference(kept))):
            self._plan.changes[SHALLOW] = present, f"{mode} {lines(sorted({*kept, *added}))}"

    def _leave_unsaved_refs(self, now: State) -> None:
        unsaved = self.store.unsaved_refs(self._plan.changes, now.hash)
        lacking = self._lacking(unsaved.values())
        refs = [name for name, value in unsaved.items() if value in lacking]
        if self._branch_after(now) in refs:
            self._leave_checkout("The branch's commit was not saved")
        self._leave("Not saved", refs)

    def _branch_after(self, now: State) -> str | None:
        return target_of(self._plan.changes.get(HEAD, (None, now.items[HEAD]))[1])

    def _checkout_of(self, then: State, now: State) -> Changes:
        names = HEAD, then.branch_ref if then.commit else None
        changes = self.store.changes_between(now, then)
        return {n: change for n, change in changes.items() if n in names or n.startswith(INDEX)}

    def _differences(self, then: State, now: State) -> Changes:
        wanted, replaced = {}, then.is_replaced_by(now)
        for name, (value, earlier) in self.store.changes_between(now, then).items():
            if name == STASH:
                wanted[name] = value, with_stashes(value, None, earlier)
            elif name == HEAD or name.startswith(INDEX) or (earlier and is_local_ref(name)):
                wanted[name] = value, earlier
            elif (
                replaced
                and earlier
                and (name == _PARTIAL_CLONE or not name.startswith(_NOT_MERGED))
            ):
                if value is None or name == f"{FILE}info/exclude":
                    wanted[name] = value, earlier
            elif value is None and (branch := branch_of_setting(name)) and branch not in now.items:
                wanted[name] = value, earlier  # `git branch -D` forgets the upstream too
        return wanted

    def _take_back_repository(self, done: Changes, own: bool, whole: State | None) -> GitPlan:
        plan, now, (old, new) = self._plan, self.now, done[REPOSITORY]
        if old:
            self.restore(self.store.load(old))
            if now and not whole:
                self._leave_later_work(done, self.store.load(new) if new else None, now)
        elif now and new and own and self._is_untouched(self.store.load(new), now):
            plan.changes = {REPOSITORY: (now.id, None)}
        elif now:
            plan.left.append(f".git stays{', as it has changed since' if own else ''}.")
        return plan

    def _leave_later_work(self, done: Changes, made: State | None, now: State) -> None:
        """What has been committed or staged in a repository since the one before it was lost."""
        left = {**made.items, **self.store.index_of(made)} if made else {}
        expected = left | {name: new for name, (_, new) in done.items()}
        changes = self._plan.changes
        names = self._changing(lambda name: is_local_ref(name) or name.startswith(INDEX))
        later = [name for name in names if changes[name][0] not in (None, expected.get(name))]
        if now.commit not in (None, commit_of(expected)) or self._branch_after(now) in later:
            self._leave_checkout("The repository has been used since")
        self._leave("Changed since", later)

    def _is_untouched(self, made: State, now: State) -> bool:
        differing = set(self.store.changes_between(made, now)) - {f"{FILE}config", STASH}
        same_stashes = with_stashes(now.items.get(STASH), made.items.get(STASH), None) is None
        in_use = now.operation or now.linked or holds_more(self.root)
        return same_stashes and not (differing or in_use)

    def _leave_a_moved_checkout(self, done: Changes, now: State) -> None:
        head = done.get(HEAD, (None, None))
        back, ref = target_of(head[0]), target_of(head[1]) or HEAD
        if not self._changing(lambda name: name in (HEAD, ref) or name.startswith(INDEX)):
            return
        if HEAD in done and now.items[HEAD] not in head:
            self._leave_checkout("Something else has been checked out since")
        elif ref in done and now.items.get(ref) not in done[ref] and moves_checkout(done):
            self._leave_checkout(f"{legible_name(short_name(ref))} has moved since")
        elif back and back != ref and back in done and now.items.get(back) not in done[back]:
            since = "has moved since" if back in now.items else "has been deleted since"
            self._leave_checkout(f"{legible_name(short_name(back))} {since}")

    def _leave_what_is_unsafe(self, now: State) -> None:
        changes = self._plan.changes
        for name in self._changing(lambda name: changes[name][0] == changes[name][1]):
            del changes[name]
        here, elsewhere = branches_in_use(self.root)
        if now.operation:
            self._leave_checkout(f"A {now.operation} is in progress")
            self._leave(f"In use by the {now.operation}", here)
        wanted = target_of(changes.get(HEAD, (None, None))[1])
        if wanted in elsewhere:
            name = legible_name(short_name(wanted))
            self._leave_checkout(f"{name} is checked out in another worktree")
        self._leave("Checked out in another worktree", elsewhere - {now.branch_ref or ""})
        if wanted in (clashing := self._clashing(now)):
            self._leave_checkout("Its branch cannot be created")
        self._leave("A newer name is in the way", clashing)

    def _clashing(self, now: State) -> list[str]:
        """The refs to create that git would take for another, as `a` for the folder of `a/b`."""
        changes = self._plan.changes
        key = str.casefold if now.items.get(f"{CONFIG}core.ignorecase") == "true\0" else str
        refs = (name for name in now.items if name.startswith(REFS))
        staying = {key(name) for name in refs if changes.get(name, ("", ""))[1] is not None}
        taken = staying | {folder for name in staying for folder in ancestors(name)}
        created = self._changing(lambda name: name.startswith(REFS) and changes[name][0] is None)
        return [n for n in created if key(n) in taken or not staying.isdisjoint(ancestors(key(n)))]

    def _leave_checkout(self, reason: str) -> None:
        plan, ref = self._plan, self.now.branch_ref if self.now else None
        # To move the branch under an index that stays would show all its changes as staged.
        names = self._changing(lambda name: name in (HEAD, ref) or name.startswith(INDEX))
        parts = dict.fromkeys("the index" if n.startswith(INDEX) else short_name(n) for n in names)
        plan.checkout_stays = True
        for name in names:
            del plan.changes[name]
        if parts:
            *others, last = map(legible_name, parts)
            stay = f"{', '.join(others)} and {last} stay as they are"
            plan.left.append(f"{reason}, so {stay if others else f'{last} stays as it is'}.")

    def _leave(self, reason: str, refs: Iterable[str]) -> None:
        left = sorted(set(refs) & set(self._plan.changes))
        for name in self._changing(lambda name: name in left or branch_of_setting(name) in left):
            del self._plan.changes[name]
        self._name(reason, left)

    def _name(self, reason: str, names: list[str]) -> None:
        if refs := [short_name(name) for name in names if name == HEAD or is_local_ref(name)]:
            self._plan.left.append(f"{reason}, and left alone: {some(refs)}.")
        if not self._plan.checkout_stays and (
            paths := under(INDEX, dict.fromkeys(names, ("", "")))
        ):
            self._plan.left.append(f"{reason} in the index, and left alone: {some(paths)}.")

    def _changing(self, chosen: Callable[[str], bool]) -> list[str]:
        return list(filter(chosen, self._plan.changes))


def _blobs(entry: str | None) -> list[str]:
    return [stage[2:] for stage in entry.split("\n")] if entry else []
