"""What `doctor --self-test` does and checks. It reads the files itself, not through the store."""

import ast
import os
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pygit2

from ..db.checkpoints import checkpoints_of
from ..db.folders import all_gaps
from ..features.access import Access
from ..features.record.requests import TakeCheckpoint
from ..features.restore.requests import Restore, Reverse
from ..guard.store import MOST_DESCRIPTORS, GuardStore, store_path
from ..model.errors import TurntreeError
from ..model.findings import Verdict
from ..model.guard_log import Held
from ..model.home import Home
from ..model.records import Checkpoint, Kind
from ..model.reports import Restoration, Scope
from ..objects.diff import file_changes
from ..protocol.client import Client
from ..protocol.requests import Settle
from ..text import some
from .agent import ScriptedAgent

Files = dict[str, tuple[int, bytes]]
"""Each path's type and permissions, and its bytes or its link's target."""
Results = Iterator[tuple[Verdict, str]]

START = {
    ".gitignore": b"!*\n.env\n",  # whatever the user's own ignore file says
    ".env": b"MODE=private\n",
    "main.py": b"limit = 1\n",
    "run.bat": b"@echo off\r\n",
    "run.sh": b"#!/bin/sh\n",
    "data/café menu.bin": bytes(range(256)),
}
PROMPTS = ("Raise the limit", "Clean up")
CLEANING = "rm -rf data empty link run.bat .env && mv run.sh go.sh"
GUARDED = {"ignored/results.csv": b"run,score\n1,0.93\n", "large.bin": bytes(range(256)) * 1024}
"""The second is over the self-test's size limit."""
WAYS = {
    Held.FILE: (Verdict.OK, "as reflinks, which are safe from any change"),
    Held.LINK: (Verdict.OK, "as hard links, which are safe from deletion but not a write in place"),
    Held.DESCRIPTOR: (
        Verdict.NOTE,
        f"as open descriptors: at most {MOST_DESCRIPTORS}, and safe only from deletion while the "
        "daemon runs. With TURNTREE_HOME on the project's disk, they could be linked",
    ),
}


class Steps:
    def __init__(self, root: Path, home: Home) -> None:
        self._root, self._home = root, home
        self._first_turn: Files = {}
        self._latest: Files = {}
        self._target = ""

    def prepare(self) -> Results:
        root = self._root
        (root / "data").mkdir(parents=True)
        (root / "empty").mkdir()
        for path, data in START.items():
            (root / path).write_bytes(data)
        try:
            pygit2.init_repository(str(root))  # or a repository around it would be the project
        except pygit2.GitError as error:
            raise TurntreeError(f"Cannot make a repository in {root}: {error}") from error
        yield Verdict.OK, f"{root.parent}, on the project's disk."
        try:
            (root / "link").symlink_to("main.py")
            (root / "run.sh").chmod(0o750)
        except OSError as error:
            yield Verdict.NOTE, f"This disk refuses symlinks or permissions: {error.strerror}."

    def record(self) -> Results:
        Client(self._home).call(Settle())  # says why, if the daemon cannot work here
        with ScriptedAgent(self._root, self._home) as agent:
            with agent.turn(PROMPTS[0]):
                agent.write("notes/plan.txt", "Raise it.\n")
                agent.edit("main.py", "1", "2")
            self._first_turn = read_files(self._root)
            with agent.turn(PROMPTS[1]):
                agent.bash(CLEANING)
        log = self._checkpoints()
        steps, turns = ([c for c in log if c.kind is kind] for kind in (Kind.STEP, Kind.TURN))
        if (len(steps), len(turns)) != (3, 2):
            raise TurntreeError(
                f"Of 3 steps in 2 turns, the hook recorded {len(steps)} in {len(turns)}. "
                f"It is run as: {agent.command}"
            )
        store, snapshots = self._access().store, {each.id: each.snapshot for each in log}
        for step, path in zip(steps, ("notes/plan.txt", "main.py", ".env"), strict=True):
            before = step.base or snapshots[step.parent or ""]
            changed = file_changes(store, before, step.snapshot) if step.snapshot else []
            if path not in [change.path for change in changed]:
                raise TurntreeError(f"The step that changed {path} does not show it.")
        self._target = turns[0].id
        yield Verdict.OK, "The hook recorded a write, an edit and a shell command, each as a step."

    def restore(self) -> Results:
        (self._root / "unsaved.txt").write_text("No checkpoint has this yet.\n")
        self._latest = read_files(self._root)
        request = Restore(self._target, (), Scope.BOTH, False, False, dict(os.environ))
        self._expect(self._access().call(request), self._first_turn, PROMPTS[:1])
        yield Verdict.OK, "Bytes, names, permissions and the conversation went back one turn."

    def undo(self) -> Results:
        request = Reverse("undo", False, False, dict(os.environ))
        self._expect(self._access().call(request), self._latest, PROMPTS)
        yield Verdict.OK, "All of it came back, with a file that no checkpoint had."

    def guard(self) -> Results:
        root, access = self._root, self._access()
        (root / "ignored").mkdir()
        (root / ".gitignore").write_bytes(START[".gitignore"] + b"ignored/\n")
        for path, data in GUARDED.items():
            (root / path).write_bytes(data)
        start = access.call(TakeCheckpoint("Guarded")).checkpoint
        with closing(GuardStore(store_path(self._home.folder_state(start.folder)))) as store:
            large = store.current("large.bin")
            content = store.content_of(large.version) if large else None
        expected, doomed = read_files(root), "ignored large.bin" if content else "ignored"
        with ScriptedAgent(root, self._home) as agent, agent.turn("Free some space"):
            agent.bash(f"rm -r {doomed}")
        if (root / "ignored").exists() or not any(each.losses for each in self._checkpoints()):
            raise TurntreeError("The step that deleted an ignored folder does not show it.")
        access.call(Restore(start.id, (), Scope.FILES, False, False, dict(os.environ)))
        self._expect_files(expected)
        yield Verdict.OK, "An ignored folder was deleted, and came back."
        if content:
            verdict, way = WAYS[content.held]
            yield verdict, f"So did a large file. Here those are kept {way}."
        else:
            yield Verdict.NOTE, "Files over recording.max_file_mb cannot be protected on this disk."

    def _access(self) -> Access:
        return Access(self._root, self._home)

    def _checkpoints(self) -> list[Checkpoint]:
        if self._home.missed_hooks.exists():
            for line in self._home.missed_hooks.read_text().splitlines()[:1]:
                raise TurntreeError(f"A hook was missed: {ast.literal_eval(line)[2]}.")
        access = self._access()
        access.call(Settle())
        for gap in all_gaps(access.reader, access.folder.id if access.folder else None):
            raise TurntreeError(f"A hook was missed: {gap.cause}")
        log = checkpoints_of(access.reader, "project", access.project)
        if any(each.inexact for each in log):
            raise TurntreeError("Reading the files took longer than the hook's deadline.")
        return log

    def _expect_files(self, files: Files) -> None:
        if wrong := list(differences(files, read_files(self._root))):
            raise TurntreeError(f"The files are not as they were: {some(wrong)}.")

    def _expect(self, done: Restoration, files: Files, prompts: tuple[str, ...]) -> None:
        self._expect_files(files)
        resumed = ScriptedAgent(self._root, self._home, resume=(done.resume or ("",))[-1])
        if tuple(resumed.prompts()) != prompts:
            raise TurntreeError(f"The conversation has the prompts {resumed.prompts()}.")


def read_files(root: Path) -> Files:
    found: Files = {}
    for path in root.rglob("*"):
        if (name := path.relative_to(root)).parts[0] != ".git":
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[str(name)] = stat.S_IFLNK, os.fsencode(os.readlink(path))
            else:
                found[str(name)] = mode, b"" if stat.S_ISDIR(mode) else path.read_bytes()
    return found


def differences(expected: Files, found: Files) -> Iterator[str]:
    for path in sorted(expected.keys() | found.keys()):
        if path not in found:
            yield f"{path} is missing"
        elif path not in expected:
            yield f"{path} should not be there"
        elif (mode := found[path][0]) != (wanted := expected[path][0]):
            yield f"{path} is {stat.filemode(mode)}, not {stat.filemode(wanted)}"
        elif found[path] != expected[path]:
            yield f"{path} has other bytes"
