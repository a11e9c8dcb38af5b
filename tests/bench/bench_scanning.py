"""Hooks without inotify, and a restarted daemon's first. Name rows to run only those."""

import os
import time
from contextlib import contextmanager
from functools import partial

import linux_trees
import psutil
from bench_checkpoints import EDITED, Recorded, ShadowGit, edit, numbers

from support.benchmarks import (
    at_most,
    duration,
    medians,
    row,
    run_rows,
    timed,
)
from support.recording import kill_daemon
from turntree.core.agents.hook_settings import hook_command
from turntree.core.model.config import Config
from turntree.core.protocol.client import daemon_pid, stop_daemon
from turntree.core.text import byte_size


@contextmanager
def in_a_turn(watcher):
    scene = Recorded(linux_trees.large())
    with scene.home.config.open("a") as config:
        config.write(f"[recording]\nwatcher = '{watcher}'\n")
    scene.agent.command = hook_command("claude", scene.home, Config())  # the usual deadline
    try:
        scene.command("checkpoint")
        scene.agent.begin("Work")
        scene.settle()
        yield scene
    finally:
        stop_daemon(scene.home)


def both_hooks(scene, tool, arguments, work):
    """How long the agent waits. Nothing lets the daemon catch up between the two hooks."""
    call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{next(numbers)}"}
    seconds = timed(partial(scene.agent.hook, "PreToolUse", **call))
    work()
    return seconds + timed(partial(scene.agent.hook, "PostToolBatch", tool_calls=[call]))


def check_step(scene, paths):
    scene.settle()
    step = scene.project.current()
    assert (step.kind, step.inexact, step.gap) == ("step", False, None), step
    assert step.files_changed == paths, step


def read_step(scene):
    file = scene.root / EDITED[0]
    return both_hooks(scene, "Read", {"file_path": str(file)}, file.read_bytes)


def edit_step(scene):
    file = scene.root / EDITED[0]
    code = file.read_bytes() + f"// edit {next(numbers)}\n".encode()
    return both_hooks(scene, "Edit", {"file_path": str(file)}, partial(file.write_bytes, code))


def shell_step(scene):
    seconds = both_hooks(scene, "Bash", {"command": "edit"}, partial(edit, scene.root))
    check_step(scene, 3)
    return seconds


def steps():
    with in_a_turn("scan") as scene:
        shadow = ShadowGit(scene.root)
        shadow.snapshot()
        os.sync()

        def spaced_edit():
            seconds = edit_step(scene)
            time.sleep(1)  # the model thinks
            check_step(scene, 1)
            return seconds

        def read_after_edit():
            edit_step(scene)
            seconds = read_step(scene)
            check_step(scene, 1)
            return seconds

        def two_edits():
            edit_step(scene)
            seconds = edit_step(scene)
            check_step(scene, 1)
            return seconds

        samplers = partial(read_step, scene), partial(shell_step, scene)
        read, shell, edited, next_read, next_edit, git = medians(
            *samplers, spaced_edit, read_after_edit, two_edits, shadow.step
        )
        daemon = psutil.Process(daemon_pid(scene.home))
        peak = sum(map(peak_memory, [daemon, *daemon.children()]))
    at_most("Both hooks of a Read / shadow git", read, git, 0.25)
    at_most("Both hooks of an Edit, a second apart / shadow git", edited, git, 0.25)
    at_most("Both hooks of a shell command / shadow git", shell, git, 2)
    at_most("A Read straight after an Edit / shadow git", next_read, git, 0.25)
    row("An Edit straight after an Edit / shadow git", f"{duration(next_edit)} / {duration(git)}")
    row("Peak memory of the daemon and its helpers", byte_size(peak), "under 200 MB", peak < 200e6)


def peak_memory(process):
    with open(f"/proc/{process.pid}/status") as status:
        return int(status.read().partition("VmHWM:")[2].split()[0]) * 1024


def restart():
    for watcher in ("auto", "scan"):
        with in_a_turn(watcher) as scene:
            # The kill comes first, while the stat cache has never been saved.
            for ending, end in (("kill", kill_daemon), ("clean exit", stop_daemon)):
                scene.agent.finish()
                end(scene.home)
                edit(scene.root)
                seconds = timed(partial(scene.agent.begin, "Go on"))
                scene.settle()
                prompt = scene.project.current()
                exact = (prompt.kind, prompt.files_changed, prompt.inexact) == ("prompt", 3, False)
                figure = f"{duration(seconds)}, {'exact' if exact else 'inexact'}"
                row(f"First hook after a {ending}, watcher = {watcher}", figure, "exact", exact)


ROWS = [steps, restart]


if __name__ == "__main__":
    run_rows("Without inotify, 78,000 files", ROWS)
