"""The daemon is killed, or the disk fills, at every stage of its work."""

import os
import subprocess
from itertools import count

import pytest

from support.folders import picture, shell
from support.guarded import configure
from support.isolation import has_own_mounts
from support.recording import settled_log
from support.repositories import FORGET, fill, identity, seen  # noqa: F401
from support.soundness import assert_sound, traces
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api import Project, Scope, TurntreeError, cleanup
from turntree.core.api.access import access
from turntree.core.api.usage import disk_usage
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.home import Home
from turntree.core.objects.snapshots import entry_at
from turntree.core.protocol.client import stop_daemon
from turntree.core.protocol.requests import Settle

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


class Scene:
    def __init__(self, fault, traps, root):
        self.fault, self.traps, self.home, self.root = fault, traps, traps.home, root
        self.project = Project(root, home=self.home.path)
        self.numbers = count()

    def files(self):
        return {
            str(path.relative_to(self.root)): (path.is_file() and path.read_text(), path.stat()[0])
            for path in self.root.rglob("*")
        }

    def edit(self):
        """Change the files to something that the store has never seen."""
        for name in ("a", "b"):
            (self.root / name).write_text(f"{name} {next(self.numbers)}\n")
        return self.files()

    def trials(self, prepare, work, expected, only=""):
        """For each stage: prepare, meet the fault there, recover, and yield if it succeeded."""
        prepare()
        stages = [each for each in self.traps.stages_of(work) if each[0].startswith(only)]
        assert expected <= {name for name, _ in stages}
        sprung = set()
        for stage in stages:
            print(self.fault, "at", stage)
            prepare()
            succeeded = self._attempt(work, stage)
            if self.traps.sprung(stage):  # a count can vary with what is stored already
                sprung.add(stage[0])
                self._recover()
            access(self.project).client.call(Settle())
            yield succeeded
            assert_sound(self.home)
        assert sprung == {name for name, _ in stages}

    def _recover(self):
        if self.fault == "kill":
            stop_daemon(self.home)  # a hook may have started one, which has no traps
            self.traps.start()
        else:
            self.traps.free_disk()

    def _attempt(self, work, stage):
        with self.traps.armed(self.fault, stage):
            try:
                work()
            except TurntreeError as error:
                assert "fault of its own" not in error.message
                return False
        return True


@pytest.fixture(params=["kill", "full"])
def scene(request, sandbox):
    disk = sandbox / "disk"
    disk.mkdir()
    if has_own_mounts():
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "small", disk], check=True)
        request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", disk], check=True))
    elif request.param == "full":
        pytest.skip("a disk to fill needs a mount namespace")
    (disk / "project").mkdir()
    with Traps(Home(disk / "turntree"), sandbox) as traps:
        yield Scene(request.param, traps, disk / "project")


def test_checkpoint(scene):
    project = scene.project
    project.checkpoint()
    expected = {"capture.file", "store.object", "store.flush", "checkpoint.inserted"}
    for succeeded in scene.trials(scene.edit, project.checkpoint, expected):
        store = access(project).store
        taken = project.current() if succeeded else project.checkpoint().checkpoint
        for name, (text, _) in scene.files().items():
            assert store.read_blob(entry_at(store, taken.snapshot, name).blob).decode() == text


RESTORE_STAGES = {"restore.saved", "restore.staging", "restore.placed", "restore.committed"}


class Rewind:
    """A target that differs from the files in every way, and has a conversation."""

    def __init__(self, scene):
        self.scene, self.project = scene, scene.project
        with ScriptedAgent(scene.root, scene.home) as agent, agent.turn("first"):
            agent.bash("mkdir -p gone/empty; echo 1 > gone/f; echo 1 > a; chmod 600 a")
        self.target, self.then = settled_log(self.project)[-1], scene.files()

    def diverge(self):
        script = "rm -rf gone; mkdir -p new; echo new > new/f; touch a; chmod 755 a"
        subprocess.run(script, shell=True, cwd=self.scene.root, check=True)
        self.unsaved, self.talk = self.scene.edit(), self.conversation()

    def restore(self):
        self.project.restore(self.target.id)

    def conversation(self):
        return self.project.session(self.target.session).conversation


def test_restore(scene):
    rewind = Rewind(scene)
    outcomes = set()
    for succeeded in scene.trials(rewind.diverge, rewind.restore, RESTORE_STAGES):
        outcomes.add(restored := scene.files() == rewind.then)
        assert restored or not succeeded
        assert restored == (rewind.conversation() != rewind.talk)
        if restored:
            assert scene.project.current().id == rewind.target.id
            scene.project.undo()
        assert scene.files() == rewind.unsaved
    assert outcomes == {True, False}


def test_undo(scene):
    rewind = Rewind(scene)

    def prepare():
        rewind.diverge()
        scene.project.restore(rewind.target.id, scope=Scope.FILES)
        rewind.since = scene.edit()

    for succeeded in scene.trials(prepare, scene.project.undo, RESTORE_STAGES):
        if not (succeeded or scene.files() == rewind.unsaved):
            assert scene.files() == rewind.since
            scene.project.undo()
        assert scene.files() == rewind.unsaved
        scene.project.redo()
        assert scene.files() == rewind.since


@pytest.mark.parametrize("undoing", [False, True])
def test_restore_of_guarded_files(scene, undoing):
    project, states = scene.project, {}
    agent = ScriptedAgent(scene.root, scene.home)
    (scene.root / ".gitignore").write_text("data\n*.log\n")

    def prepare():
        shell(
            f"mkdir -p app/data; echo {next(scene.numbers)} | tee app/main app/data/a run.log",
            scene.root,
        )
        scene.edit()
        states.update(target=project.checkpoint().checkpoint.id, then=scene.files())
        with agent.turn("tidy up"):
            agent.bash("rm -r app; echo over > run.log; echo over > a")
        states.update(now=scene.files())
        if undoing:
            restore()

    def restore():
        project.restore(states["target"], scope=Scope.FILES, guarded=True)

    work, back = (project.undo, project.redo) if undoing else (restore, project.undo)
    old, new = ("then", "now") if undoing else ("now", "then")
    outcomes, expected = set(), {"restore.guarded.saved", "restore.guarded.displaced"}
    for succeeded in scene.trials(prepare, work, expected, only="restore."):
        outcomes.add(done := scene.files() == states[new])
        assert done or not succeeded
        if done:
            back()
        assert scene.files() == states[old]
        assert all(each.kind == "step" for each in project.log() if each.losses)
    assert outcomes == {True, False}


def test_gc(scene):
    project, kept = scene.project, {}
    agent = ScriptedAgent(scene.root, scene.home)

    def prepare():
        with agent.turn("edit"):
            agent.use("Bash", {"command": "edit"}, lambda: str(scene.edit()))
        files = scene.edit()
        kept[project.checkpoint().checkpoint.id] = files

    def collect():
        cleanup.collect(project, older_than=0)

    prepare()
    collect()  # so that there is an old pack to replace
    expected = {"gc.thinning", "gc.held", "repack.packed", "repack.deleting", "repack.pruning"}
    for _ in scene.trials(prepare, collect, expected):
        assert all(project.load(each).snapshot for each in kept)
    collect()
    store = access(project).store
    assert not [*store.path.rglob("tmp_*"), *store.loose_objects()]
    assert len(os.listdir(store.path / "objects" / "pack")) <= 3
    for checkpoint, files in kept.items():
        project.restore(checkpoint, scope=Scope.FILES)
        assert scene.files() == files


def test_purge(scene):
    project, secret = scene.project, b"hunter2-0123456789"

    def prepare():
        if cleanup.held_out(project):
            cleanup.include(project, ["key"])
        (scene.root / "key").write_bytes(secret)
        scene.edit()
        project.checkpoint()

    def purge():
        cleanup.purge(project, ["key"])

    for _ in scene.trials(prepare, purge, {"purge.committed", "gc.erasing"}):
        if not disk_usage(project).purged or scene.fault == "full":
            purge()
        wait_for(lambda: not access(project).reader.value("SELECT erasing FROM cleanups"))
        assert traces(scene.home, secret) == []


GIT_HARMS = {
    "refs": "git switch -qfC other topic; git branch -qD main; git tag -d v1; git stash drop -q 1; "
    + FORGET.replace("--all", "HEAD"),
    "all": "rm -rf .git b",
}


def files_and_git(root):
    files = {path.name: path.read_text() for path in root.iterdir() if path.is_file()}
    return files, (root / ".git").exists() and seen(root)


@pytest.mark.usefixtures("identity")
@pytest.mark.parametrize("harm", GIT_HARMS)
@pytest.mark.parametrize("undoing", [False, True])
def test_git_and_the_files_are_both_restored_or_neither_is(scene, harm, undoing):
    root, project = scene.root, scene.project
    fill(root)
    subprocess.run(["git", "branch", "other", "topic"], cwd=root, check=True)
    target, good = project.checkpoint().checkpoint.id, files_and_git(root)
    subprocess.run(GIT_HARMS[harm], shell=True, cwd=root, check=True, capture_output=True)
    bad = files_and_git(root)

    def restore():
        project.restore(target, git=True)

    def prepare():
        if files_and_git(root) != start:
            restore() if undoing else project.undo()
        if not undoing and harm == "refs":
            subprocess.run(FORGET.replace("--all", "HEAD"), shell=True, cwd=root, check=True)
        assert files_and_git(root) == start

    start, end, work = (good, bad, project.undo) if undoing else (bad, good, restore)
    outcomes = set()
    stages = "git.", "restore.staged", "restore.applied", "restore.committed"
    for succeeded in scene.trials(prepare, work, {"git.prepared", "git.applied"}, only=stages):
        outcomes.add(done := files_and_git(root) == end)
        assert done or (files_and_git(root) == start and not succeeded)
    assert outcomes == {True, False}


class LocalWork:
    """Guarded files and a git repository, which hold something new for each trial."""

    def __init__(self, scene):
        self.scene, self.root, self.project = scene, scene.root, scene.project
        configure(scene.home, max_file_mb=0.1)
        fill(self.root)
        (self.root / ".gitignore").write_text("data\n")
        self.project.checkpoint()

    def renew(self):
        number = next(self.scene.numbers)
        script = f"""
        rm -rf data; mkdir -p data/deep; seq {number} 9999 > data/deep/small
        seq {number} 99999 > data/large
        git branch -f work $(git commit-tree -m {number} topic^{{tree}})
        echo {number} > b; git add b
        """
        shell(script, self.root)
        self.wanted = self.now()

    def now(self):
        return picture(self.root), seen(self.root)


SAVING_STAGES = {"guard.detected", "guard.committing", "git.read", "git.saving"}


@pytest.mark.usefixtures("identity")
def test_a_checkpoint_holds_guarded_files_and_git_or_says_that_it_does_not(scene):
    work, project, results = LocalWork(scene), scene.project, []

    def checkpoint():
        results.append(project.checkpoint())

    def is_whole(result):
        protection = result.protection
        exposed = [each for each in protection.at_risk if not each.safe_from_deletion]
        return result.checkpoint.git_state and not (exposed or protection.waiting)

    for succeeded in scene.trials(work.renew, checkpoint, SAVING_STAGES, ("guard.", "git.")):
        if not (succeeded and is_whole(results[-1])):
            checkpoint()
            assert is_whole(results[-1])
        shell("rm -rf data .git", scene.root)
        project.restore(results[-1].checkpoint.id, guarded=True, git=True)
        assert work.now() == work.wanted


@pytest.mark.usefixtures("identity")
def test_what_a_step_destroyed_comes_back_though_recording_the_step_failed(scene):
    work, project = LocalWork(scene), scene.project
    agent = ScriptedAgent(scene.root, scene.home)
    call = {"tool_name": "Bash", "tool_input": {"command": "./script"}}

    def destroy():
        work.renew()
        work.before = project.checkpoint().checkpoint.id
        agent.begin("Tidy up")
        call["tool_use_id"] = str(next(scene.numbers))
        agent.hook("PreToolUse", **call)
        assert project.settle()
        shell(f"rm -rf data; git branch -D work; {FORGET.replace('--all', 'HEAD')}", scene.root)

    def record():
        agent.hook("PostToolBatch", tool_calls=[call])
        project.settle()

    for _ in scene.trials(destroy, record, SAVING_STAGES, ("guard.", "git.", "checkpoint.")):
        agent.finish()
        rows = [each for each in settled_log(project) if each.seq > project.load(work.before).seq]
        losses = [(loss.path, loss.lost) for row in rows for loss in row.losses]
        assert losses == [("data/", None)] or (scene.fault == "full" and rows[-1].gap)
        project.restore(work.before, git=True)
        assert work.now() == work.wanted
