"""Random histories, checked against a plain model and against a fresh full scan."""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from support.folders import Project, kept
from turntree.core.model.config import Recording
from turntree.core.workspace.coverage import ancestors
from turntree.core.workspace.folder import Workspace
from turntree.core.workspace.names import LOOSEST

SETTINGS = settings(
    max_examples=25,
    stateful_step_count=30,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

names = st.sampled_from(["a", "b", "c.log", ".env"])
spellings = st.sampled_from(["a", "A", "b", "B", "C.LOG", "\u00e9", "e\u0301", "\u00c9"])
RESPELLINGS = [str.swapcase, partial(normalize, "NFC"), partial(normalize, "NFD")]
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
folders = st.sampled_from([".", ".", "a", "b", "a/b"])
patterns = st.lists(
    st.sampled_from(["a", "b/", "/b", "*.log", "!c.log", ".env", "*", "!a", "a/*"]), max_size=3
)


class Editing(RuleBasedStateMachine):
    """Whatever an agent might do to a folder. An edit that the system refuses is simply skipped."""

    def __init__(self, disk):
        super().__init__()
        self.base, self.root = Path(tempfile.mkdtemp()), Path(tempfile.mkdtemp(dir=disk))
        self.project = Project(self.root, self.base / "data", max_file_mb=0.001)
        self.writes = 0

    def teardown(self):
        self.project.workspace.close()
        shutil.rmtree(self.base)
        shutil.rmtree(self.root)

    @rule(path=paths, size=st.sampled_from([1, 1, 1, 2000]))
    def write(self, path, size):
        self.writes += 1
        with suppress(OSError):
            self.project.write({path: f"{self.writes}." * size})

    @rule(folder=folders, lines=patterns)
    def ignore(self, folder, lines):
        with suppress(OSError):
            self.project.write({f"{folder}/.gitignore": "\n".join(lines)})

    @rule(path=paths | folders.map("{}/.gitignore".format))
    def delete(self, path):
        shutil.rmtree(self.root / path, ignore_errors=True)
        with suppress(OSError):
            (self.root / path).unlink()

    @rule(old=names | paths, new=paths)
    def rename(self, old, new):
        with suppress(OSError):
            os.rename(self.root / old, self.root / new)

    @rule(path=paths, kind=st.sampled_from(["folder", "symlink", 0o700, 0o775]))
    def alter(self, path, kind):
        with suppress(OSError):
            if kind == "folder":
                (self.root / path).mkdir(parents=True)
            elif kind == "symlink":
                (self.root / path).symlink_to("/nowhere/at/all" if len(path) % 2 else ".")
            else:
                (self.root / path).chmod(kind)

    @rule(path=paths)
    def adopt(self, path):
        self.project.workspace.adopt([path])


class Watching(Editing):
    @rule(
        folder=folders,
        command=st.sampled_from(["git init -q", "git init -q; git add -Af", "rm -rf .git"]),
    )
    def use_git(self, folder, command):
        self.project.shell(f"cd {folder} && {{ {command}; }} || true")

    @rule()
    def the_watchers_tree_equals_a_full_scans(self):
        settings = Recording(watcher="scan", max_file_mb=0.001)
        fresh = Workspace(self.root, self.project.store, settings, self.project.state)
        assert self.project.workspace.capture() == fresh.capture()

    def teardown(self):
        self.the_watchers_tree_equals_a_full_scans()
        super().teardown()


class Restoring(Editing):
    """The model of a checkpoint is a picture of the folder, and the names it covered."""

    key = staticmethod(str)
    """What is the same for two paths that the disk takes for one."""

    def __init__(self, disk):
        super().__init__(disk)
        self.checkpoints = []
        self.last = None
        self.checkpoint()

    @rule()
    def checkpoint(self):
        snapshot, picture = self.project.snap(), self.project.picture()
        files = self.project.files(snapshot)
        assert files == {path: picture[path][1] for path in files}
        self.checkpoints.append((snapshot, picture, set(files)))

    @rule(index=st.integers(0, 9), only=st.none() | names)
    def restore(self, index, only):
        snapshot, then, covered = self.checkpoints[index % len(self.checkpoints)]
        before = self.project.picture()
        only = only if only in before else None
        applied = self.project.restore(snapshot, only and (only,))
        after = self.project.picture()
        self.last = applied, before, after
        was, now = self.by_key(before), self.by_key(after)
        for path in before.keys() | then.keys():
            key = self.key(path)
            lineage = {key, *ancestors(key)}
            if only and only not in lineage:
                assert after.get(path) == before.get(path)
            elif path in covered and lineage.isdisjoint(map(self.key, kept(applied))):
                assert after.get(path) == then[path]
            elif key in was and path in then and was[key][1] and then[path][1]:
                assert now.get(key) == was[key], "it was there, uncovered, so it must stay"

    def by_key(self, picture):
        return {self.key(path): found for path, found in picture.items()}

    @invariant()
    def bytes_from_before_a_restore_are_on_disk_or_in_its_safety_snapshot(self):
        if self.last:
            applied, before, after = self.last
            saved, now = self.project.files(applied.safety), self.by_key(after)
            for path, (mode, content) in before.items():
                assert now.get(self.key(path)) == (mode, content) or saved.get(path) == content

    @precondition(lambda self: self.last)
    @rule()
    def undo(self):
        applied, before, after = self.last
        untouched = self.project.picture() == after
        self.project.undo(applied)
        if untouched:
            assert self.project.picture() == before
        self.last = None

    @rule(restart=st.booleans())
    def collect_garbage(self, restart):
        if restart:
            self.project.reopen()
        self.project.store.repack()

    def teardown(self):
        if self.last:
            self.undo()
        self.project.check_store()
        super().teardown()


class Respelling(Restoring):
    """Names also change in case or normal form alone, on a disk to which that is no change."""

    key = staticmethod(LOOSEST.key)

    @rule(path=st.lists(spellings, min_size=1, max_size=3).map("/".join))
    def write_in_any_spelling(self, path):
        self.write(path, 1)

    @rule(index=st.integers(0, 99), how=st.sampled_from(RESPELLINGS))
    def respell(self, index, how):
        if paths := sorted(self.project.picture()):
            path = self.root / paths[index % len(paths)]
            if path.name != ".gitignore":
                os.rename(path, path.with_name("aside"))
                os.rename(path.with_name("aside"), path.with_name(how(path.name)))


@pytest.mark.parametrize(
    "machine", [Watching, Restoring, pytest.param(Respelling, marks=pytest.mark.caseless)]
)
def test_random_histories(machine, disk):
    run_state_machine_as_test(partial(machine, disk), settings=SETTINGS)
