"""Random histories, checked against a plain model and against a fresh full scan."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from support.folders import Project, kept
from turntree.core.config import Recording
from turntree.core.workspace.coverage import ancestors
from turntree.core.workspace.folder import Workspace

SETTINGS = settings(
    max_examples=25,
    stateful_step_count=30,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

names = st.sampled_from(["a", "b", "c.log", ".env"])
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
folders = st.sampled_from([".", ".", "a", "b", "a/b"])
patterns = st.lists(
    st.sampled_from(["a", "b/", "/b", "*.log", "!c.log", ".env", "*", "!a", "a/*"]), max_size=3
)


class Editing(RuleBasedStateMachine):
    """Whatever an agent might do to a folder. An edit that the system refuses is simply skipped."""

    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp())
        self.root = self.base / "project"
        self.root.mkdir()
        self.project = Project(self.root, self.base / "data", max_file_mb=0.001)
        self.writes = 0

    def teardown(self):
        self.project.workspace.close()
        shutil.rmtree(self.base)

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

    def __init__(self):
        super().__init__()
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
        for path in before.keys() | then.keys():
            lineage = {path, *ancestors(path)}
            if only and only not in lineage:
                assert after.get(path) == before.get(path)
            elif path in covered and lineage.isdisjoint(kept(applied)):
                assert after.get(path) == then[path]
            elif path in before and path in then and before[path][1] and then[path][1]:
                assert after.get(path) == before[path], "it was there, uncovered, so it must stay"

    @invariant()
    def bytes_from_before_a_restore_are_on_disk_or_in_its_safety_snapshot(self):
        if self.last:
            applied, before, after = self.last
            saved = self.project.files(applied.safety)
            for path, (mode, content) in before.items():
                assert after.get(path) == (mode, content) or saved.get(path) == content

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


TestWatching, TestRestoring = Watching.TestCase, Restoring.TestCase
TestWatching.settings = TestRestoring.settings = SETTINGS
