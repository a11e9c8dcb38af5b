"""What guarded files and git's state cost. Name rows to run only those; see `ROWS`."""

import os
import shutil
from functools import partial
from statistics import median

import linux_trees
import psutil
from bench_checkpoints import Recorded, recorded, scratch
from bench_scanning import both_hooks, check_step, edit_step, peak_memory, shell_step
from linux_trees import GIGABYTE, GUARDED_FILES, shell

from support.benchmarks import at_most, duration, medians, row, run_rows, timed
from support.guarded import put
from turntree.core.model.config import MEGABYTE
from turntree.core.protocol.client import daemon_pid, stop_daemon
from turntree.core.text import byte_size


def against(work, ours, baseline):
    row(work, f"{duration(ours)} / {duration(baseline)} = {ours / baseline:.2f}x")


def stop_watching(scene):
    scene.agent.finish()
    stop_daemon(scene.home)
    with scene.home.config.open("a") as config:
        config.write("[recording]\nwatcher = 'scan'\n")
    scene.command("checkpoint")
    scene.agent.begin("Go on")
    scene.settle()


def checked_edit(scene):
    seconds = edit_step(scene)
    check_step(scene, 1)
    return seconds


def compare_steps(tree, files):
    """Both hooks of a tool call, with 10,000 guarded files and 1,000 refs and with none."""
    with recorded(linux_trees.with_guarded_files(tree)) as guarded, recorded(tree) as plain:
        protection = guarded.project.checkpoint().protection
        assert protection.files >= GUARDED_FILES and not protection.at_risk, protection
        for how in ("inotify", "no inotify"):
            for scene in (guarded, plain) if how == "no inotify" else ():
                stop_watching(scene)
            os.sync()
            for tool, sample in (("Command", shell_step), ("Edit", checked_edit)):
                times = medians(partial(sample, guarded), partial(sample, plain))
                at_most(f"{tool}, {files} files, {how}: guarding / not", *times, 1.5)


def step():
    compare_steps(linux_trees.small(), "5,200")


def step_large():
    compare_steps(linux_trees.large(), "78,000")


def removal():
    """The agent is held by both hooks of the `rm`, and by both of the command after it."""
    root, original, idle, own = scratch("project"), scratch("original"), [], []
    put(root, {".gitignore": "model.bin\n"})
    with original.open("wb") as file:
        file.writelines(os.urandom(MEGABYTE) for _ in range(GIGABYTE // MEGABYTE))

    def copy():
        os.sync()
        return timed(partial(shutil.copyfile, original, root / "model.bin"))

    def remove():
        os.sync()
        with recorded(root) as scene:
            call = partial(both_hooks, scene, "Bash")
            own.append(held := call({"command": "rm model.bin"}, (root / "model.bin").unlink))
            held += call({"command": "ls"}, lambda: None)
            scene.settle()
            idle.append(sum(call({"command": "ls"}, lambda: None) for _ in range(2)))
            (loss,) = scene.project.current().losses
            assert (loss.size, loss.lost) == (GIGABYTE, None)
        shutil.rmtree(scene.home.path)
        return held

    copying, held = medians(copy, remove, rounds=3)
    at_most("Removing a 1 GB file / copying it", held, copying, 0.1)
    against("The same / two commands that change nothing", held, median(idle[1:]))
    against("Only the two hooks of the `rm` / copying it", median(own[1:]), copying)


def first():
    """One run of each. The copy is flushed, as turntree's is."""
    tree = linux_trees.with_guarded_files(linux_trees.small())
    shell("tar -cf - data | cat", tree)  # so that neither reads the disk
    os.sync()
    copying = timed(partial(shell, f"cp -r data '{scratch('copy')}'", tree))
    flushing = timed(os.sync)
    scene = Recorded(tree)
    try:
        ours = timed(partial(scene.command, "checkpoint"))
        peak = peak_memory(psutil.Process(daemon_pid(scene.home)))
    finally:
        stop_daemon(scene.home)
    against("First checkpoint, 10,000 guarded files / cp -r", ours, copying)
    against("The same / cp -r and sync", ours, copying + flushing)
    row("The daemon's peak memory", byte_size(peak), "under 200 MB", peak < 200e6)


def append():
    root, steps = scratch("project"), 15
    put(root, {".gitignore": "*.log\n", "server.log": os.urandom(10 * MEGABYTE).hex()})
    put(root, {"main.c": ""})

    def command(name):
        def work():
            with (root / name).open("a") as file:
                file.write("one more line\n")

        seconds = both_hooks(scene, "Bash", {"command": "make run"}, work)
        scene.settle()
        return seconds

    with recorded(root) as scene:
        before = scene.project.checkpoint().protection.stored_bytes
        times = medians(partial(command, "server.log"), partial(command, "main.c"), rounds=steps)
        grown = scene.project.checkpoint().protection.stored_bytes - before
    against("Command that appends to a 20 MB log / to a source file", *times)
    row(f"Stored by {steps + 1} such steps", byte_size(grown))


ROWS = [step, step_large, removal, first, append]

if __name__ == "__main__":
    run_rows("Guarded files and git's state", ROWS)
