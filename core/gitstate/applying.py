"""The only code that writes to the user's `.git`. It never touches a working file.

Each stage is one that git makes atomic, so a new plan can take back whatever part has been done.
"""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..disk import replace_file
from ..model.errors import RefusedError
from ..stages import reach
from ..text import legible_name
from ..workspace.usergit import git_folders
from . import index
from .dot_git import begin_creation, begin_removal, finish_creation
from .planning import GitPlan
from .program import Git, GitError, lines
from .reading import OWN_FILES
from .saving import state_now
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
    difference,
    listed_stashes,
    objects_in,
    stashes,
    target_of,
    under,
)
from .store import StateStore

REASON = "turntree: restore"

_STASH_LINE = re.compile(r"(\w+) (.*?) ?<(.*?)> (\d+ [-+]\d+)\t?(.*)")


def check_unlocked(root: Path, changes: Changes) -> None:
    if REPOSITORY in changes or not changes:
        return
    own, shared = git_folders(root)
    locks = [own / "index.lock"] if under(INDEX, changes) else []
    locks += [shared / f"{name}.lock" for name in changes if name.startswith(REFS)]
    locks += [own / "HEAD.lock"] if HEAD in changes or under(REFS, changes) else []
    locks += [shared / "refs/stash.lock"] if STASH in changes else []
    locks += [shared / "config.lock"] if under(CONFIG, changes) else []
    for lock in filter(os.path.lexists, locks):
        raise RefusedError(
            f"Nothing was changed, as git is locked by {legible_name(os.path.normpath(lock))}.",
            "Wait for the git command that is running. If there is none, delete that file.",
        )


@dataclass
class Applier:
    root: Path
    store: StateStore
    env: Mapping[str, str]
    purged: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._git = Git.of_user(self.root, self.env)
        self._folders = git_folders(self.root)

    def apply(self, plan: GitPlan) -> None:
        """A repository to remove is only marked. `remove_marked` does the rest."""
        self.store.wait_for_copies()
        if REPOSITORY not in plan.changes:
            assert plan.now is not None
            self._change(plan.changes, plan.now)
        elif made := plan.changes[REPOSITORY][1]:
            self._create(self.store.load(made))
        else:
            assert plan.now is not None
            self._check_unchanged(plan.now, lambda _: True)
            begin_removal(self.root)

    def _check_unchanged(self, planned: State, matters: Callable[[str], bool]) -> None:
        """The user or another worktree may have used git since the plan, and that is not saved."""
        now = state_now(self.root, self.store, self.purged)
        is_same = now and (now.position, now.operation) == (planned.position, planned.operation)
        if not is_same or any(map(matters, self.store.changes_between(planned, now))):
            raise GitError("git's state has changed meanwhile.", "Try again.")

    def _create(self, state: State) -> None:
        self._make_folder(self.root / ".git")
        draft = begin_creation(self.root)
        self._git, self._folders = self._git.using(GIT_DIR=str(draft)), (draft, draft)
        options = [f"--object-format={state.hash}"] if state.hash != "sha1" else []
        if storage := state.items.get(f"{CONFIG}extensions.refstorage", "").rstrip("\0"):
            options.append(f"--ref-format={storage}")
        defaults = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
        self._git.using(**defaults)("init", "--quiet", "--template=", *options)
        for name in ("hooks", "info"):  # without a template, whose files were not there then
            self._make_folder(draft / name)
        reach("git.created")
        changes = self._everything_in(state)
        files = {name: each for name, each in changes.items() if name.startswith(FILE)}
        hooks = {name: each for name, each in files.items() if name.startswith(f"{FILE}hooks/")}
        self._write_files({name: each for name, each in files.items() if name not in hooks})
        self._send_objects(changes, state, whole=True)
        for name in self.store.unsaved_refs(changes, state.hash):
            del changes[name]
        if storage != "reftable":
            changes = self._pack_refs(changes)
        self._update_refs(changes, check=False)
        self._update_the_rest(changes, state)
        self._write_files(hooks)
        finish_creation(self.root)

    def _pack_refs(self, changes: Changes) -> Changes:
        """Returns the other changes. As loose files, `Fix` and `fix` would clash on macOS."""
        refs = {n: new for n, (_, new) in changes.items() if n.startswith(REFS)}
        packed = {name: value for name, value in refs.items() if not target_of(value)}
        text = lines(f"{value} {name}" for name, value in packed.items())
        self._write_files({f"{FILE}packed-refs": (None, f"{0o666 & ~self._git.umask:o} {text}")})
        return {name: change for name, change in changes.items() if name not in packed}

    def _everything_in(self, state: State) -> Changes:
        return difference({}, {**state.items, **self.store.index_of(state)})

    def _change(self, changes: Changes, now: State) -> None:
        check_unlocked(self.root, changes)
        self._write_files({name: each for name, each in changes.items() if name == SHALLOW})
        for key, (old, new) in under(CONFIG, changes).items():
            if old is not None:
                self._git("config", "--local", "--unset-all", "--", key)
            for value in (new or "").split("\0")[:-1]:
                self._git("config", "--local", "--add", "--", key, value)
        if lost := changes.get(OBJECTS, (None, None))[1]:
            for state in (self.store.load(lost), now):
                self._send_objects(self._everything_in(state), state, whole=True)
        self._send_objects(changes, now, whole=False)
        self._check_unchanged(now, lambda n: n in changes and not n.startswith((CONFIG, FILE)))
        self._update_refs(changes, check=True)
        self._update_the_rest(changes, now)
        self._write_files({name: each for name, each in changes.items() if name != SHALLOW})

    def _send_objects(self, changes: Changes, state: State, whole: bool) -> None:
        """Give the repository the objects that it lacks, before anything refers to them."""
        git, saved = self._git, self.store.objects(state.hash).git
        wanted = {each for name, (_, new) in changes.items() for each in objects_in(name, new)}
        settings = [*state.items, *changes]
        partial = any(name.startswith(CONFIG) and name.endswith(".promisor") for name in settings)
        missing = "--missing=allow-promisor" if partial else "--missing=error"
        check = "rev-list", "--objects", "--quiet", missing, "--stdin", "--not", "--all"
        held = saved.types(wanted)
        needed = set(held) if partial else wanted

        def has_all() -> bool:
            # The walk alone would pass over a commit that a partial clone lacks.
            return set(git.types(needed)) == needed and git.succeeds(*check, given=lines(needed))

        if not wanted or (not whole and has_all()):
            return
        refs = [] if whole else [v for n, v in state.items.items() if n.startswith(REFS)]
        has = saved.types(each for each in refs if not target_of(each))
        given = lines([*held, *(f"^{each}" for each in has)])
        if (shallow := self._folders[1] / "shallow").exists():
            saved = saved.using(GIT_SHALLOW_FILE=str(shallow))
        with tempfile.TemporaryFile(dir=self.store.path) as pack:
            options = "--revs", "--stdout", "--quiet", "--delta-base-offset", "--missing=allow-any"
            saved("pack-objects", *options, given=given, into=pack)
            pack.seek(0)
            git("index-pack", "--stdin", *(["--promisor"] if partial else []), given=pack)
        reach("git.sent")
        if not (whole or has_all()):
            raise GitError(
                "Some of the objects that git needs were not saved, or have been purged.",
                "Go ahead without git.",
            )

    def _update_refs(self, changes: Changes, check: bool) -> None:
        """With `check`, git refuses a ref that has moved since the plan was made."""
        refs = {name: each for name, each in changes.items() if name.startswith(REFS)}
        deleted, updated = [], []
        for name, (old, new) in refs.items():
            expected = f" {old or _EMPTY}" if check and not target_of(old) else ""
            if new is None:
                deleted.append(f"delete {_quoted(name)}{expected}")
            elif not target_of(new):
                updated.append(f"update {_quoted(name)} {new}{expected}")
        # Apart, as git cannot replace `a/b` with `a` in one transaction.
        for commands in filter(None, (deleted, updated)):
            self._git("update-ref", "-m", REASON, "--no-deref", "--stdin", given=lines(commands))
            reach("git.refs")
        for name, (_, new) in refs.items():
            if target := target_of(new):
                self._git("symbolic-ref", name, target)

    def _update_the_rest(self, changes: Changes, state: State) -> None:
        if head := changes.get(HEAD, (None, None))[1]:
            if target := target_of(head):
                self._git("symbolic-ref", "-m", REASON, HEAD, target)
            else:
                self._git("update-ref", "-m", REASON, "--no-deref", HEAD, head)
            reach("git.head")
        if STASH in changes:
            self._update_stashes(*(each.split("\n") if each else [] for each in changes[STASH]))
        if entries := under(INDEX, changes):
            index.update(self._git, entries, state.hash, self.store.path)
            reach("git.index")

    def _update_stashes(self, now: list[str], wanted: list[str]) -> None:
        """git adds only at the top. Adding comes before dropping, so that none is ever missing."""
        if not (listed_stashes("\n".join(now)) and listed_stashes("\n".join(wanted))):
            self._git("update-ref", "-d", "refs/stash")
            now = []
        if len(wanted) == 1 and not listed_stashes(wanted[0]):
            self._git("update-ref", "refs/stash", wanted[0])
            return
        placed, unwanted = 0, []
        for position, line in enumerate(now):
            # By commit, as git adds no entry for the commit that is already on top.
            if placed < len(wanted) and stashes(wanted[placed]).keys() == stashes(line).keys():
                placed += 1
            else:
                unwanted.append(position)
        for line in wanted[placed:]:
            self._push_stash(line)
            reach("git.stashed")
        top = len(now) + len(wanted) - placed - 1
        for position in unwanted:  # the oldest first, which leaves the others' numbers as they are
            self._git("reflog", "delete", "--updateref", "--rewrite", f"stash@{{{top - position}}}")

    def _push_stash(self, line: str) -> None:
        git, commit, message = self._git, line.partition(" ")[0], ""
        if found := _STASH_LINE.fullmatch(line):
            commit, name, email, date, message = found.groups()
            who = {"GIT_COMMITTER_NAME": name or "unknown", "GIT_COMMITTER_EMAIL": email}
            git = git.using(**who, GIT_COMMITTER_DATE=f"@{date}")
        git("update-ref", "--create-reflog", "-m", message or STASH, "refs/stash", commit)

    def _write_files(self, changes: Changes) -> None:
        own, shared = self._folders
        for name, (_, new) in under(FILE, changes).items():
            path = (own if name in OWN_FILES else shared) / name
            mode, _, content = (new or "").partition(" ")
            self._make_folder(path.parent)
            if new is None or mode == "link":
                path.unlink(missing_ok=True)
            if mode == "link":
                path.symlink_to(content)
            elif new:
                replace_file(path, os.fsencode(content), durable=True)
                path.chmod(int(mode, 8))

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            folder.mkdir()
            folder.chmod(0o777 & ~self._git.umask)


_EMPTY = '""'


def _quoted(ref: str) -> str:
    """A ref's name may have a quote, but never a backslash."""
    return '"' + ref.replace('"', '\\"') + '"'
