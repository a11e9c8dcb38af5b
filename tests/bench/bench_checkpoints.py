"""Checkpoints and restores against a shadow git. Name rows to run only those; see `ROWS`."""

import json
import os
import random
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import linux_trees
import psutil

from support.benchmarks import (
    at_most,
    duration,
    faster,
    medians,
    row,
    run_rows,
    timed,
)
from turntree.core import hook
from turntree.core.api import Project, cleanup
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.config import MEGABYTE
from turntree.core.model.home import Home
from turntree.core.protocol.client import daemon_pid, stop_daemon
from turntree.core.protocol.requests import Settle
from turntree.core.text import byte_size

EDITED = ["fs/ext4/inode.c", "net/ipv4/tcp.c", "kernel/sched/core.c"]
ROUNDS = 31
IDLE_SECONDS = 60
JUJUTSU = shutil.which("jj")
numbers = count()


def edit(root):
    for name in EDITED:
        code = (root / name).read_bytes().partition(b"// edit ")[0]
        (root / name).write_bytes(code + f"// edit {next(numbers)}\n".encode())
    return "edited"


def scratch(name):
    return Path(os.environ["TMPDIR"], f"{name}-{next(numbers)}")


class ShadowGit:
    """What most checkpoint tools do: a second repository whose work tree is the project."""

    def __init__(self, root):
        self.root, self.folder = root, scratch("shadow")
        self.git("init", "-q")
        self.git("config", "feature.manyFiles", "true")
        self.git("config", "gc.auto", "0")

    def git(self, *arguments):
        command = ["git", f"--git-dir={self.folder}", f"--work-tree={self.root}", *arguments]
        return subprocess.run(
            command, cwd=self.root, check=True, capture_output=True
        ).stdout.strip()

    def snapshot(self):
        self.git("add", "-A")
        return self.git("write-tree")

    def step(self):
        edit(self.root)
        return timed(self.snapshot)


class DirectAgent(ScriptedAgent):
    """Talks to the daemon with no hook process, to build long histories in reasonable time."""

    def _shell(self, command, stdin=""):
        home, payload = self._environment["TURNTREE_HOME"], stdin.encode()
        header = ("hook", "claude", len(payload), os.getpid(), time.time() + 60, str(self.root))
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(f"{home}/{hook.SOCKET}")
            daemon.sendall(f"{header!a}\n".encode() + payload)
            assert daemon.recv(1) == hook.RELEASE
        return ""


class Recorded:
    """A project with a data folder and a daemon of its own."""

    def __init__(self, root):
        self.root, self.home = root, Home(scratch("turntree"))
        self.home.create()
        # A routine repack would fall on whichever contestant came next.
        self.home.config.write_text("[storage]\nquiet_seconds = 86400\n")
        self.project = Project(root, home=self.home.path)
        self.agent = ScriptedAgent(root, self.home, name="claude")

    def command(self, *arguments):
        environment = os.environ | {"TURNTREE_HOME": str(self.home.path)}
        command = ["turntree", *arguments, "--json"]
        done = subprocess.run(command, cwd=self.root, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def settle(self):
        access(self.project).client.call(Settle())

    def hook(self, event, **fields):
        """The installed command as a whole process, shell included."""
        seconds = timed(partial(self.agent.hook, event, **fields))
        self.settle()
        return seconds

    def step(self, also=lambda: None):
        call = {"tool_name": "Bash", "tool_input": {"command": "edit"}}
        call["tool_use_id"] = f"call-{next(numbers)}"
        self.hook("PreToolUse", **call)
        self.agent.say("Editing.")
        edit(self.root)
        also()
        seconds = self.hook("PostToolBatch", tool_calls=[call])
        latest = self.project.current()
        assert (latest.kind, latest.files_changed, latest.inexact) == ("step", 3, False), latest
        return seconds

    def work(self, steps, change, each_turn=10):
        with DirectAgent(self.root, self.home, name="claude", resume=self.agent.id) as agent:
            for first in range(0, steps, each_turn):
                with agent.turn(f"From step {first}"):
                    for _ in range(min(each_turn, steps - first)):
                        agent.use("Bash", {"command": "edit"}, change)
                self.settle()


@contextmanager
def recorded(root, prepare=lambda scene: None):
    """In the middle of a turn."""
    scene = Recorded(root)
    try:
        scene.command("checkpoint")
        prepare(scene)
        scene.agent.begin("Edit three files")
        scene.settle()
        yield scene
    finally:
        stop_daemon(scene.home)


def jujutsu_step(root):
    copy = scratch("jj")
    shutil.copytree(root, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    jj = [JUJUTSU, "--config", "snapshot.max-new-file-size=50MiB"]
    run = partial(subprocess.run, cwd=copy, check=True, capture_output=True)
    run([*jj, "git", "init"])
    return lambda: edit(copy) and timed(lambda: run([*jj, "debug", "snapshot"]))


def step():
    large, small = linux_trees.large(), linux_trees.small()
    shadows = [ShadowGit(large), ShadowGit(small)]
    for shadow in shadows:
        shadow.snapshot()
    others = [jujutsu_step(large), jujutsu_step(small)] if JUJUTSU else []
    with recorded(large) as big, recorded(small) as little:
        os.sync()
        samplers = [big.step, shadows[0].step, little.step, shadows[1].step, *others]
        ours, git, ours_small, git_small, *jj = medians(*samplers, rounds=ROUNDS)
    faster("Step, 78,000 files / shadow git", ours, git, 15)
    at_most("Step, 5,200 files / shadow git", ours_small, git_small, 1)
    at_most("Step, 78,000 / 5,200 files", ours, ours_small, 1.5)
    for files, own, theirs in zip(("78,000", "5,200"), (ours, ours_small), jj, strict=False):
        row(f"Step, {files} files / Jujutsu", f"{duration(own)} / {duration(theirs)}")


def hooks():
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "look"}
    events = {
        "PreToolUse": call,
        "PostToolBatch": {"tool_calls": [call]},
        "SubagentStop": {"agent_id": "helper"},
        "PreCompact": {},
        "Stop": {"background_tasks": []},
        "SessionEnd": {},
        "SessionStart": {"source": "resume"},
        "UserPromptSubmit": {"prompt": "Go on"},
    }
    with recorded(linux_trees.large()) as scene:
        daemon = psutil.Process(daemon_pid(scene.home))

        def quiet_hook(event):
            while daemon.cpu_percent(0.05):  # the scan that follows a turn's end
                pass
            return scene.hook(event, **events[event])

        a_step, *others = medians(scene.step, *(partial(quiet_hook, e) for e in events))
    for event, seconds in zip(events, others, strict=True):
        at_most(f"{event}, nothing changed / a step", seconds, a_step, 1)


def staging():
    large = linux_trees.large()
    shadow = ShadowGit(large)
    shadow.snapshot()
    stage = partial(linux_trees.shell, f"git add {EDITED[0]}", large)
    with recorded(large) as scene:
        os.sync()
        ours, git = medians(partial(scene.step, stage), shadow.step)
    row("Step that ran `git add` / shadow git", f"{duration(ours)} / {duration(git)}")


def compare_steps(work, grown, plain):
    with ExitStack() as stack:
        scenes = [stack.enter_context(recorded(*each)) for each in (grown, plain)]
        at_most(work, *medians(*(scene.step for scene in scenes), rounds=ROUNDS), 1.5)


def history():
    def earlier(steps):
        def work(scene):
            scene.work(steps, partial(edit, small), each_turn=98)
            assert sum(each.kind == "step" for each in scene.project.log()) == steps, "thinned"

        return small, work

    small = linux_trees.small()
    compare_steps("Step, 10,000 / 10 earlier checkpoints", earlier(9800), earlier(7))


def transcript():
    def talk(megabytes, scene):
        code = (scene.root / EDITED[0]).read_text()[:20_000]
        with scene.agent.turn("Read it all"):
            while scene.agent.transcript.stat().st_size < megabytes * MEGABYTE:
                scene.agent.say(code)
        scene.settle()

    small = linux_trees.small()
    long, short = (small, partial(talk, 100)), (small, partial(talk, 1))
    compare_steps("Step, 100 MB / 1 MB transcript", long, short)


def clutter():
    def old_sessions(scene):
        for number in range(1000):
            with DirectAgent(scene.root, scene.home, name="claude") as old, old.turn(str(number)):
                pass
            scene.settle()

    grown, plain = (linux_trees.cluttered(), old_sessions), (linux_trees.small(),)
    compare_steps("Step, 100,000 ignored files and 1,000 sessions / none", grown, plain)


def first_checkpoint(root):
    """The whole command, with the daemon's start."""
    scene = Recorded(root)
    try:
        return timed(partial(scene.command, "checkpoint"))
    finally:
        stop_daemon(scene.home)
        os.sync()


def git_status(root):
    return timed(partial(linux_trees.shell, "git status", root))


def first():
    large = linux_trees.large()
    linux_trees.shell("tar -cf - --exclude=.git . | cat", large)  # so that none reads the disk
    ours, status = medians(partial(first_checkpoint, large), partial(git_status, large), rounds=7)
    at_most("First checkpoint, 78,000 files / git status", ours, status, 8)
    faster("First checkpoint, 78,000 files / shadow git", ours, timed(ShadowGit(large).snapshot), 5)


def worktree():
    large, linked = linux_trees.large(), scratch("worktree")

    def first_look():
        scene = Recorded(large)
        try:
            project = scene.command("checkpoint")["project"]
            seconds = timed(partial(scene.command, "-C", linked, "checkpoint"))
            assert Project(linked, home=scene.home.path).current().project == project
            return seconds
        finally:
            stop_daemon(scene.home)

    linux_trees.shell(f"git worktree add -q --detach '{linked}'", large)
    try:
        os.sync()
        times = medians(first_look, partial(git_status, linked), rounds=5)
    finally:
        linux_trees.shell(f"git worktree remove --force '{linked}'", large)
    at_most("First checkpoint of a new worktree / git status", *times, 8)


def restore():
    large = linux_trees.large()
    shadow = ShadowGit(large)
    tree, original = shadow.snapshot(), (large / EDITED[0]).read_bytes()

    def checked(work):
        edit(large)
        seconds = timed(work)
        assert (large / EDITED[0]).read_bytes() == original
        return seconds

    def by_git():
        shadow.snapshot()
        shadow.git("read-tree", "-u", "--reset", tree)

    with recorded(large) as scene:
        scene.agent.finish()
        target = scene.project.log()[0].id
        by_us = partial(scene.command, "restore", target, "--yes")
        os.sync()
        times = medians(partial(checked, by_us), partial(checked, by_git), rounds=9)
    at_most("Restore of 3 files, 78,000 files / shadow git", *times, 1.5)


def size():
    small, choice = linux_trees.small(), random.Random(1)
    shadow, sources = ShadowGit(small), sorted(small.glob("fs/*/*.c"))[:300]

    def commit():
        shadow.git("add", "-A")
        shadow.git("commit", "-qm", "step")

    def change():
        for file in choice.sample(sources, 3):
            lines = file.read_bytes().splitlines(keepends=True)
            lines.insert(choice.randrange(len(lines)), f"// {choice.random()}\n".encode())
            file.write_bytes(b"".join(lines))
        commit()
        return "edited"

    commit()
    with recorded(small, lambda scene: scene.work(1000, change)) as scene:
        done = cleanup.collect(scene.project)
        assert not (done.steps_folded or done.files_dropped)
    shadow.git("gc", "-q", "--prune=now")
    ours, git = on_disk(scene.home.path), on_disk(shadow.folder)
    at_most("Data folder after 1,000 steps and gc / shadow git", ours, git, 1.5, byte_size)


def on_disk(folder):
    """Less the scripted agent's own transcript, and hard links to the repository's own objects."""
    files = (file for file in folder.rglob("*") if not file.is_relative_to(folder / "agents"))
    found = (file.stat() for file in files if file.is_file())
    return sum(status.st_blocks * 512 for status in found if status.st_nlink == 1)


def daemon():
    with recorded(linux_trees.large()) as scene:
        for _ in range(20):
            scene.step()
        scene.agent.finish()
        scene.command("restore", scene.project.log()[0].id, "--yes")
        scene.command("gc")
        process = psutil.Process(daemon_pid(scene.home))
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        row("Daemon's peak memory, 78,000 files", byte_size(peak), "under 200 MB", peak < 200e6)
        time.sleep(10)  # for late transcript records, the run's context and the search index
        before = nanoseconds_run(process)
        assert before, "this kernel keeps no scheduler statistics"
        time.sleep(IDLE_SECONDS)
        used = nanoseconds_run(process) - before
    row(f"Daemon's CPU in {IDLE_SECONDS} idle seconds", f"{used:,} ns", "none", used == 0)


def nanoseconds_run(process):
    """The scheduler's own count. The usual CPU times round a short wake-up down to nothing."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


ROWS = [step, hooks, staging, history, transcript, clutter, first, worktree, restore, size, daemon]


if __name__ == "__main__":
    run_rows("Checkpoints", ROWS)
