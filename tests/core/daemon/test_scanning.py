"""Without inotify, hooks wait for less, and yet the same checkpoints and authors are recorded."""

import os
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from itertools import count

import pytest

from support.folders import shell, write_files
from support.recording import kill_daemon, run_json, settled_log
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.agents.hook_settings import hook_command
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.config import Config, Recording
from turntree.core.model.home import Home
from turntree.core.model.records import Change
from turntree.core.objects.snapshots import blob_at
from turntree.core.objects.store import ObjectStore
from turntree.core.protocol.client import daemon_pid, stop_daemon
from turntree.core.workspace.sweep import disk_time

SEEDS = 4
DEADLINE = 2
SWEEP = ("sweep.began", 1)
FOLDERS = ["a", "b", "c", "d", "e", "f"]
FILES = ["one", "two", "sub/three", "sub/new/four", "kept.log"]


class Scene:
    """An agent whose hooks a test fires one at a time."""

    def __init__(self, root, home, traps):
        self.root, self.home, self.traps, self._ids = root, home, traps, count()
        self.project, self.agent = Project(root, home=home.path), ScriptedAgent(root, home)

    def before(self, tool, path=None):
        arguments = {"file_path": str(self.root / path)} if path else {"command": "work"}
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": str(next(self._ids))}
        next_tick()
        self.agent.hook("PreToolUse", **call)
        return call

    def after(self, *calls):
        next_tick()
        self.agent.hook("PostToolBatch", tool_calls=calls)

    def edit(self, path, text):
        call = self.before("Write", path)
        write_files(self.root, {path: text})
        self.after(call)

    def sweep_stalled(self):
        """A hook that waited for a sweep would not return within this."""
        return self.traps.armed("stall", SWEEP)

    def changes(self, checkpoint):
        rows = access(self.project).reader.all(Change, checkpoint=checkpoint.id)
        names = {checkpoint.session: "agent"}
        return {row.path: names.get(row.author, row.author) + "?" * row.uncertain for row in rows}

    def steps(self):
        return [self.changes(each) for each in settled_log(self.project, "step")]


def next_tick():
    """Files' times are what orders changes, and the clock that gives them moves in ticks."""
    now = disk_time()
    wait_for(lambda: disk_time() > now + 10_000_000)


@contextmanager
def in_a_turn(root, home, notes, files, watcher="scan"):
    home.create()
    home.config.write_text(f"[recording]\nwatcher = '{watcher}'\n")
    write_files(root, files)
    with Traps(home, notes) as traps:
        scene = Scene(root, home, traps)
        scene.agent.begin("work")
        yield scene


@pytest.fixture
def scene(root, home, sandbox):
    files = {"src/app": "1\n2\n3\n4\n5\n", "src/lib": "1", "docs/a": "1", "other/b": "1"}
    with in_a_turn(root, home, sandbox, files | {".gitignore": "*.log\n"}) as opened:
        yield opened


class RandomSession:
    def __init__(self, scene, seed):
        self.scene, self.random, self.texts = scene, random.Random(seed), map(str, count(1000))
        self.unswept = []
        """A sweep sees only a folder's last state, so the user changes each once between sweeps."""

    def play(self):
        for _ in range(14):
            step = self.random.choice([self.edit, self.edit, self.edit, self.read, self.command])
            self.user_works()
            step()
            if self.random.random() < 0.1:
                self.scene.agent.finish()
                self.scene.agent.begin("more")
                self.unswept = []
        self.scene.agent.finish()

    def any_file(self, folders=FOLDERS):
        return f"{self.random.choice(folders)}/{self.random.choice(FILES)}"

    def user_works(self, but=()):
        free = [each for each in FOLDERS if each not in (*self.unswept, *but)]
        if not free or self.random.random() < 0.35:
            return
        file, text = self.any_file(free), next(self.texts)
        folder = file.partition("/")[0]
        self.unswept.append(folder)
        scripts = [
            *[f"mkdir -p $(dirname {file}); echo {text} > {file}"] * 3,
            f"rm -f {file}",
            f"rm -rf {folder}/sub",
            f"mkdir {folder}/empty{text}",
            f"chmod 755 {file} || true",
            f"chmod 700 {folder}/sub || true",
            f"mv {file} {folder}/moved{text} || true",
            f"ln -s one {folder}/link{text}",
        ]
        shell(self.random.choice(scripts), self.scene.root)

    def read(self):
        self.scene.after(self.scene.before("Read", self.any_file()))

    def command(self):
        call = self.scene.before("Bash")
        write_files(self.scene.root, {self.any_file(): next(self.texts)})
        self.scene.after(call)
        self.unswept = []

    def edit(self):
        scene, calls, paths = self.scene, [], []
        for _ in range(self.random.choice((1, 1, 2, 3))):
            paths.append(path := self.any_file())
            calls.append(scene.before("Write", path))
            write_files(scene.root, {path: next(self.texts)})
        self.user_works(but=[path.partition("/")[0] for path in paths])
        if self.random.random() < 0.15:  # a batch that ends with a command
            calls.append(scene.before("Bash"))
            scene.after(*calls)
            self.unswept = []
            return
        swept = len(self.unswept)
        with scene.sweep_stalled() if self.random.random() < 0.7 else nullcontext():
            scene.after(*calls)
            self.user_works()
        scene.project.settle()
        del self.unswept[:swept]


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_session_is_recorded_as_with_a_watcher(sandbox, seed):
    def record(watcher):
        (base := sandbox / watcher).mkdir()
        files = {f"{folder}/{name}": "0" for folder in FOLDERS for name in FILES[:3]}
        files[".gitignore"] = "*.log\n"
        with in_a_turn(base / "project", Home(base / "home"), base, files, watcher) as scene:
            RandomSession(scene, seed).play()
            return [
                (each.kind, scene.changes(each), each.snapshot, each.base, each.inexact, each.gap)
                for each in settled_log(scene.project)
            ]

    watched = record("auto")
    assert {"agent", "outside"} <= {name for each in watched for name in each[1].values()}
    for expected, found in zip(watched, record("scan"), strict=True):
        assert found == expected


def test_reads_and_edits_wait_for_no_sweep_and_a_read_for_no_earlier_one(scene):
    with scene.sweep_stalled():
        scene.after(scene.before("Read", "src/app"))
        assert not scene.traps.sprung(SWEEP)
        scene.edit("src/app", "2")
        wait_for(lambda: scene.traps.sprung(SWEEP))
        scene.after(scene.before("Read", "src/app"))
    [step] = settled_log(scene.project, "step")
    assert (scene.changes(step), step.inexact, step.gap) == ({"src/app": "agent"}, False, None)


def test_the_users_changes_around_an_edit_are_theirs_and_survive_its_revert(scene, root):
    write_files(root, {"docs/a": "before", "src/app": "mine\n2\n3\n4\n5\n"})
    first = scene.before("Write", "src/app")
    write_files(root, {"src/app": "mine\n2\n3\n4\ntheirs\n", "other/b": "during"})
    second = scene.before("Write", "src/lib")
    write_files(root, {"src/lib": "2"})
    with scene.sweep_stalled():
        scene.after(first, second)
        write_files(root, {"later": "after", "src/app": "mine\nafter\n3\n4\ntheirs\n"})
    scene.agent.finish()
    *_, step, turn = settled_log(scene.project)
    others = {"docs/a": "outside", "other/b": "outside?"}
    assert scene.changes(step) == {"src/lib": "agent", "src/app": "agent", **others}
    assert scene.changes(turn) == {"later": "outside", "src/app": "outside"}
    run_json("revert", step.id, "--yes")
    texts = [(root / path).read_text() for path in ("src/lib", "src/app", *others, "later")]
    assert texts == ["1", "mine\nafter\n3\n4\n5\n", "before", "during", "after"]


def test_the_users_change_to_the_second_file_of_a_batch_is_in_its_base(scene, root):
    write_files(root, {"docs/a": "mine"})
    calls = []
    for path in ("src/app", "docs/a"):
        calls.append(scene.before("Write", path))
        write_files(root, {path: "theirs"})
    scene.after(*calls)
    [step] = settled_log(scene.project, "step")
    store = ObjectStore.create(scene.home.store(step.project))
    assert store.read_blob(blob_at(store, step.base, "docs/a")) == b"mine"


def test_an_edit_that_the_user_stages_at_once_is_still_the_agents(scene, root):
    shell("git init -q", root)
    scene.agent.bash("true")
    edit = scene.before("Write", "src/new")
    shell("echo 1 > src/new; git add src/new", root)
    scene.after(edit, scene.before("Bash"))
    assert scene.steps()[-1] == {"src/new": "agent"}


@pytest.mark.parametrize("script", ["git rm -qrf docs src", "rm -rf $PWD"])
def test_what_the_user_deletes_just_after_an_edit_is_still_in_its_step(scene, root, script):
    scene.agent.bash("git init -q; git add -A")
    with scene.sweep_stalled():
        scene.edit("src/app", "2")
        wait_for(lambda: scene.traps.sprung(SWEEP))
        shell(script, root)
    root.mkdir(exist_ok=True)
    assert scene.steps()[-1] == {"src/app": "agent"}


@pytest.mark.parametrize("tool", ["Write", "Bash"])
def test_a_step_never_holds_a_later_steps_change(scene, root, tool):
    def later_step():
        call = scene.before(tool, "docs/a" if tool == "Write" else None)
        write_files(root, {"docs/a": "2"})
        scene.after(call)

    with ThreadPoolExecutor() as pool:
        with scene.sweep_stalled():
            scene.edit("src/app", "2")
            later = pool.submit(later_step)
            wait_for(lambda: scene.traps.sprung(SWEEP))
        later.result()
    assert scene.steps() == [{"src/app": "agent"}, {"docs/a": "agent"}]


def test_an_edit_through_a_symlink_or_a_hard_link(scene, root):
    shell("ln -s ../docs/a src/link; ln -s other shortcut; ln src/lib docs/twin", root)
    scene.agent.finish()
    scene.agent.begin("again")
    for path in ("src/link", "shortcut/b", "src/lib"):
        scene.edit(path, "2")
    twins = {"src/lib": "agent", "docs/twin": "outside?"}
    assert scene.steps() == [{"docs/a": "agent"}, {"other/b": "agent"}, twins]


def test_an_ignored_file_is_saved_before_its_first_edit(scene, root):
    write_files(root, {"docs/.gitignore": "new\n", "docs/new": "mine", "run.log": "mine"})
    for path in ("docs/new", "run.log"):
        scene.edit(path, "theirs")
    scene.agent.finish()
    for step in settled_log(scene.project, "step"):
        run_json("revert", step.id, "--yes")
    assert [(root / path).read_text() for path in ("docs/new", "run.log")] == ["mine", "mine"]


@pytest.mark.caseless
def test_an_edit_under_another_spelling_after_a_rename(scene, root):
    shell("mv src moved; mv moved Src; mv docs/a moved; mv moved docs/A", root)
    scene.edit("SRC/APP", "2")
    [changes] = scene.steps()
    assert changes.pop("Src/app") == "agent"
    assert changes == dict.fromkeys(
        ["src/app", "src/lib", "Src/lib", "docs/a", "docs/A"], "outside"
    )


@contextmanager
def prompt_to_a_new_daemon(scene, end):
    """The prompt's hook, once the daemon has stalled in its first look."""
    scene.agent.finish()
    end(scene.home)
    scene.traps.start()
    assert scene.project.settle()
    write_files(scene.root, {"a": "2"})
    config = Config(recording=Recording(hook_deadline_seconds=DEADLINE))
    scene.agent.command = hook_command("scripted", scene.home, config)
    with ThreadPoolExecutor() as pool, scene.traps.armed("stall", stage := ("capture.scanned", 1)):
        prompt = pool.submit(scene.agent.begin, "again")
        wait_for(lambda: scene.traps.sprung(stage))
        yield prompt


@pytest.mark.parametrize(("watcher", "end"), [("auto", kill_daemon), ("scan", stop_daemon)])
def test_a_hook_waits_for_a_restarted_daemons_first_look(root, home, sandbox, watcher, end):
    with in_a_turn(root, home, sandbox, {"a": "1"}, watcher) as scene:
        with prompt_to_a_new_daemon(scene, end) as prompt, pytest.raises(TimeoutError):
            prompt.result(timeout=1.5 * DEADLINE)
        last = settled_log(scene.project)[-1]
    assert (last.kind, last.files_changed, last.inexact, last.gap) == ("prompt", 1, False, None)


def test_a_hook_waits_until_what_its_command_names_is_guarded(scene, sandbox):
    (notes := sandbox / "notes.txt").write_text("mine")
    config = Config(recording=Recording(hook_deadline_seconds=DEADLINE))
    scene.agent.command = hook_command("scripted", scene.home, config)
    with ThreadPoolExecutor() as pool, scene.traps.armed("stall", stage := ("guard.preparing", 1)):
        step = pool.submit(scene.agent.bash, f"rm {notes}")
        wait_for(lambda: scene.traps.sprung(stage))
        with pytest.raises(TimeoutError):
            step.result(timeout=1.5 * DEADLINE)
        assert notes.exists()
    step.result()
    assert [loss.lost for loss in settled_log(scene.project, "step")[-1].losses] == [None]


def test_a_hook_gives_up_on_a_daemon_that_freezes_in_its_first_look(scene):
    with prompt_to_a_new_daemon(scene, stop_daemon) as prompt:
        os.kill(pid := daemon_pid(scene.home), signal.SIGSTOP)
        try:
            assert prompt.result(timeout=60) == ""
        finally:
            os.kill(pid, signal.SIGCONT)
    assert settled_log(scene.project)[-1].inexact
