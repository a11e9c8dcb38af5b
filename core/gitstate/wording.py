"""A plan for the user's repository, in words."""

from collections.abc import Iterator

from ..model.git import GitPosition
from ..text import legible_name, plural, some
from .commits import Commits
from .events import KINDS, MOST_NAMED, counted, named_stashes
from .planning import GitPlan
from .state import (
    CONFIG,
    FILE,
    HEAD,
    INDEX,
    OBJECTS,
    REPOSITORY,
    STASH,
    Changes,
    State,
    commit_of,
    listed_stashes,
    short_name,
    target_of,
    under,
)
from .store import StateStore


def place(position: GitPosition, commits: Commits) -> str:
    """Such as `main at "Fix the parser"`."""
    name = legible_name(position.branch) if position.branch else "a detached HEAD"
    return f"{name} at {commits.quoted(position.head)}" if position.head else f"{name} (no commits)"


def position_after(plan: GitPlan, store: StateStore) -> GitPosition:
    if REPOSITORY in plan.changes:
        made = plan.changes[REPOSITORY][1]
        return store.load(made).position if made else GitPosition(None, None)
    items = {**(plan.now.items if plan.now else {}), **{n: c[1] for n, c in plan.changes.items()}}
    ref = target_of(items.get(HEAD))
    return GitPosition(commit_of(items), ref and short_name(ref))


def describe(plan: GitPlan, store: StateStore, commits: Commits) -> Iterator[str]:
    changes = plan.changes
    if REPOSITORY in changes:
        made = changes[REPOSITORY][1]
        yield _creation(store.load(made), commits) if made else "Remove .git, after saving it"
        return
    if OBJECTS in changes:
        yield "Bring back the objects that the repository has lost"
    if HEAD in changes:
        yield f"Switch to {place(position_after(plan, store), commits)}"
    for prefix in KINDS:
        yield from _refs(prefix, under(prefix, changes), commits)
    now, wanted = map(listed_stashes, changes.get(STASH, (None, None)))
    if back := [line for commit, line in wanted.items() if commit not in now]:
        yield f"Bring back {named_stashes(back)}"
    if gone := [line for commit, line in now.items() if commit not in wanted]:
        yield f"Drop {named_stashes(gone)}"
    if STASH in changes and not (back or gone):
        yield "Put back the list of stashes"
    if paths := under(INDEX, changes):
        yield f"Put back the index for {some(paths)}"
    if settings := [*under(CONFIG, changes), *under(FILE, changes)]:
        yield f"Put back git's settings: {some(settings)}"


def _creation(state: State, commits: Commits) -> str:
    counts = [(sum(n.startswith(p) for n in state.items), *KINDS[p]) for p in KINDS]
    counts.append((len(listed_stashes(state.items.get(STASH))), "stash", "stashes"))
    held = "".join(f", {plural(*each)}" for each in counts if each[0])
    return f"Create .git again: {place(state.position, commits)}{held}"


def _refs(prefix: str, refs: Changes, commits: Commits) -> Iterator[str]:
    def quoted(value: str) -> str:
        return some([short_name(ref)]) if (ref := target_of(value)) else commits.quoted(value)

    back = {name: new for name, (old, new) in refs.items() if new and not old}
    moved = {name: (old, new) for name, (old, new) in refs.items() if old and new}
    if len(back) > MOST_NAMED:
        yield f"Bring back {counted(prefix, list(back))}"
    else:
        yield from (f"Bring back {counted(prefix, [n])} at {quoted(v)}" for n, v in back.items())
    if len(moved) > MOST_NAMED:
        yield f"Move {counted(prefix, list(moved))}"
    else:
        for name, (old, new) in moved.items():
            newer = [] if target_of(old) or target_of(new) else commits.only_in(old, [new])
            saved = f", after saving {plural(len(newer), 'newer commit')}" if newer else ""
            yield f"Move {counted(prefix, [name])} from {quoted(old)} to {quoted(new)}{saved}"
    if gone := [name for name, (_, new) in refs.items() if new is None]:
        yield f"Delete {counted(prefix, gone)}"
