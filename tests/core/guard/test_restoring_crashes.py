"""Killed or out of room at any stage, recorded and guarded files end both old or both new."""

import os
from contextlib import suppress
from functools import partial

import pytest

from support.crashing import at_stage, die, forbid_writing, in_child, stop_being_root
from support.folders import picture, shell
from support.guarded import GuardedFolder
from turntree.core import stages
from turntree.core.engine.guard_restoring import GuardedRestore
from turntree.core.guard import wanted
from turntree.core.guard.selection import Choice
from turntree.core.guard.swaps import GuardedSwaps
from turntree.core.model.config import Recording
from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.objects.store import ObjectStore
from turntree.core.workspace.folder import Target, Workspace

THEN = """
printf 'data\\n*.log\\n' > .gitignore; mkdir -p app/data ro/data/ro
echo 1 | tee app/main app/data/a ro/data/ro/a ro/a.log b.log; chmod 555 app ro/data/ro ro
"""
NOW = """
chmod -R u+w .; rm -r app ro/data; echo 2 | tee ro/a.log b.log new; chmod 555 ro
"""


class Scene:
    """A restore to carry out or, with `undoing`, the undo of it."""

    def __init__(self, folder, undoing=False):
        self.root, self.state = folder / "project", folder / "state"
        self.root.mkdir(parents=True)
        shell(THEN, self.root)
        self.folder = folder = GuardedFolder(self.root, self.state, watcher="scan")
        folder.look()
        self.new, snapshot = picture(self.root), folder.workspace.capture().snapshot
        mark = folder.store.mark
        folder.shell(NOW)
        self.old = picture(self.root)
        self.plan(snapshot, wanted.since_mark(folder.store, mark, (), ()))
        if undoing:
            done = self.apply()
            folder.look()
            self.plan(done.recorded.safety, wanted.before_operation(folder.store, *done.marks))
            self.old, self.new = self.new, self.old

    def plan(self, snapshot, versions):
        everything = Choice(everything=True)
        self.restore = GuardedRestore(
            self.folder.guard, self.folder.objects, Target(snapshot), versions, everything
        )
        self.restore.plan()

    def apply(self):
        restore, workspace = self.restore, self.folder.workspace
        restore.save()
        workspace.apply(restore.recorded, "restoring/test", "token", restore.swaps(self.state))
        workspace.finish()
        return restore


def recover(folder):
    stop_being_root()
    root, state = folder / "project", folder / "state"
    workspace = Workspace(root, ObjectStore.create(state / "objects.git"), Recording(), state)
    recovery = workspace.recover(GuardedSwaps.interrupted(root, state))
    workspace.finish()
    assert GuardedSwaps.interrupted(root, state) is None
    return recovery


@pytest.mark.parametrize(("fault", "undoing"), [(die, False), (die, True), (forbid_writing, False)])
def test_a_fault_at_every_stage(sandbox, fault, undoing):
    def work(folder, number):
        stop_being_root()
        scene = Scene(folder, undoing)
        reached = at_stage(number, fault)
        with suppress(TurntreeError):
            scene.apply()
            return reached, scene.old, scene.new
        return None

    reached, old, new = in_child(partial(work, sandbox / "whole", 0))
    assert picture(sandbox / "whole/project") == new != old
    assert {f"restore.guarded.{each}" for each in ("saved", "displaced", "placed")} < set(reached)
    outcomes = set()
    for stage in {each for each in reached if each.startswith("restore.")}:
        folder = sandbox / stage
        succeeded = bool(in_child(partial(work, folder, reached.index(stage) + 1)))
        recovery = in_child(partial(recover, folder))
        outcomes.add(completed := succeeded or bool(recovery and recovery.completed))
        assert picture(folder / "project") == (new if completed else old), stage
    assert outcomes == {True, False}


def test_a_file_that_is_written_to_after_a_crash_stays(sandbox):
    def work():
        scene = Scene(sandbox)
        stages.observer = lambda reached: reached == "restore.verified" and die()
        scene.apply()

    in_child(work)
    (sandbox / "project/b.log").write_text("written after the crash")
    assert not in_child(partial(recover, sandbox)).completed
    versions = {each.read_text() for each in (sandbox / "project").glob("b.log*")}
    assert versions == {"2\n", "written after the crash"}


@pytest.mark.parametrize(
    ("stage", "command"),
    [
        ("restore.guarded.saved", "echo late >> b.log"),
        ("restore.staged", "mkdir ro/data; echo late > ro/data/late"),
    ],
)
def test_what_another_program_writes_meanwhile_is_never_replaced(sandbox, stage, command):
    root, seen = sandbox / "project", []

    def write(reached):
        if reached == stage:
            shell(f"chmod u+w ro; {command}; chmod 555 ro", root)
            seen.append({p: e for p, e in picture(root).items() if ".turntree-" not in p})

    def work():
        scene = Scene(sandbox)
        stages.observer = write
        with pytest.raises(RefusedError, match=r"wrote to .* as it was before"):
            scene.apply()
        return seen[0]

    assert in_child(work) == picture(root)


def test_a_file_that_cannot_be_saved_is_kept(sandbox):
    def work():
        stop_being_root()
        scene = Scene(sandbox)
        os.chmod(scene.root / "b.log", 0)
        return scene.apply().guarded.changes["b.log"]

    assert "cannot be saved first" in in_child(work).reason
    os.chmod(sandbox / "project/b.log", 0o644)
    assert (sandbox / "project/b.log").read_text() == "2\n"
    assert (sandbox / "project/ro/a.log").read_text() == "1\n"
