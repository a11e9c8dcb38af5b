"""The app in a real pseudo-terminal, against an empty Textual app and a plain list."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil

from support.benchmarks import at_most, heading, medians, row, sandbox
from support.contents import numbered, snapshot_of
from support.history import PROJECT, seed, turns
from support.terminal import Terminal
from turntree.core.model.home import Home
from turntree.core.objects.store import ObjectStore
from turntree.core.protocol.client import stop_daemon

SIZE = (140, 40)
STARTS = 5
SINGLE_KEYS = 20
HELD_KEYS = 120
REPEAT_SECONDS = 1 / 30
BASELINES = [sys.executable, str(Path(__file__).with_name("baselines.py"))]
TURNTREE = [sys.executable, "-P", "-m", "turntree.cli"]


class Scene:
    """A project with its own data folder."""

    def __init__(self, folder, environment):
        self.home, self.root = Home(folder / "turntree"), folder / "project"
        self.root.mkdir(parents=True)
        self.home.create()
        self.store = ObjectStore.create(self.home.store(PROJECT))
        self.where = {"cwd": self.root, "env": environment | {"TURNTREE_HOME": str(self.home.path)}}

    def record(self, rows):
        seed(self.home, self.root, rows)
        self.store.flush()

    def terminal(self, command=TURNTREE):
        return Terminal(command, SIZE, **self.where)


@contextmanager
def scene(folder, environment):
    made = Scene(folder, environment)
    try:
        yield made
    finally:
        stop_daemon(made.home)


def long_history(store, count):
    """Turns of eight steps, each of which edits a file, and a branch every 250 checkpoints.

    The last 140 rows, which the cursor is timed on, have no fold and no outside edit.
    """
    versions = [snapshot_of(store, {"a.py": numbered(60, _30=f"x = {n}")}) for n in range(7)]
    for seq, fields in enumerate(turns(count // 10, steps=8), 1):
        files = {"base": versions[(seq - 1) % 7], "snapshot": versions[seq % 7]}
        if seq % 10 == 1 and seq % 250 > 100:  # a prompt that found no outside edit
            files["base"] = files["snapshot"]
        fork = {"parent": seq - 41} if seq % 250 == 51 else {}
        yield fields | files | fork | {"label": f"Edit row-{seq}.py"}


def seconds_until(terminal, marker, keys=""):
    start, seen = time.perf_counter(), b""
    terminal.send(keys)
    while marker.encode() not in seen:
        seen += terminal.read(0.5)
        assert time.perf_counter() - start < 60, f"never painted {marker}:\n{terminal.text}"
    return time.perf_counter() - start


def start_time(where, command, marker):
    start = time.perf_counter()
    with where.terminal(command) as terminal:
        seconds_until(terminal, marker)
        return time.perf_counter() - start


def megabytes(where, last):
    with where.terminal() as terminal:
        seconds_until(terminal, f"row-{last}.py")
        terminal.drain(2)
        seconds_until(terminal, "row-1.py", "g")
        terminal.drain(1)
        return psutil.Process(terminal.process.pid).memory_info().rss / 1e6


def key_times(where, command, last):
    """The median wait for a row: with a pause after each key, and at a keyboard's repeat rate."""
    with where.terminal(command) as terminal:
        seconds_until(terminal, f"row-{last}.py")
        terminal.drain(1.5)
        single, held = [], []
        for seq in range(last - 1, last - 1 - SINGLE_KEYS, -1):
            single.append(seconds_until(terminal, f"row-{seq}.py", "k"))
            terminal.drain(0.25)
        for seq in range(last - 1 - SINGLE_KEYS, last - 1 - SINGLE_KEYS - HELD_KEYS, -1):
            due = time.perf_counter() + REPEAT_SECONDS
            held.append(seconds_until(terminal, f"row-{seq}.py", "k"))
            while terminal.read(max(0, due - time.perf_counter())):
                pass
        return median(single), median(held)


def most_bytes_per_move(where, last):
    with where.terminal() as terminal:
        seconds_until(terminal, f"row-{last}.py")
        terminal.send("+")  # the timeline alone
        terminal.drain(1.5)
        return max(terminal.send("k") or len(terminal.drain(0.3)) for _ in range(12))


def first_screen(where, marker, keys):
    with where.terminal() as terminal:
        seconds_until(terminal, "latest")
        terminal.drain(1.5)
        return seconds_until(terminal, marker, keys)


def large_diffs(store):
    def code(changed):
        names = ("revised" if changed and n % 10 == 0 else "value" for n in range(5000))
        return "".join(f"{name}_{n} = compute({n}, 'text')\n" for n, name in enumerate(names))

    def tree(text):
        return snapshot_of(
            store, {f"many/{n // 100}/part{n}.py": f"{text}{n}\n" for n in range(5000)}
        )

    long, edited = (snapshot_of(store, {"long.py": code(changed)}) for changed in (False, True))
    empty = snapshot_of(store, {})
    return [
        {"base": tree("a"), "snapshot": tree("b")},
        {"base": long, "snapshot": edited},
        {"base": empty, "snapshot": empty, "label": "latest"},
    ]


def measure(small, large, diffs):
    heading(f"The app at {SIZE[0]}x{SIZE[1]}")
    empty, ten, hundred, long_file, many_files = medians(
        lambda: start_time(small, [*BASELINES, "empty"], "painted"),
        lambda: start_time(small, TURNTREE, "row-10000.py"),
        lambda: start_time(large, TURNTREE, "row-100000.py"),
        lambda: first_screen(diffs, "revised", "k"),
        lambda: first_screen(diffs, "part0.py", "g"),
        rounds=STARTS,
    )
    at_most("start, 10,000 checkpoints / empty app", ten, empty, 2)
    at_most("start, 100,000 checkpoints / 10,000", hundred, ten, 1.5)
    memory = megabytes(large, 100_000)
    row("memory, 100,000 checkpoints", f"{memory:.0f} MB", "under 300 MB", memory < 300)
    plain, ours = key_times(small, [*BASELINES, "list"], 10_000), key_times(small, TURNTREE, 10_000)
    at_most("cursor key to repainted row / plain list", ours[0], plain[0], 2)
    at_most("the same, held down", ours[1], plain[1], 2)
    most = most_bytes_per_move(small, 10_000)
    row("most output for a cursor move", f"{most:,} B", "under 2 KB", most < 2000)
    at_most("5,000-line file, 500 changes / empty app's start", long_file, empty, 1)
    at_most("5,000-file diff / empty app's start", many_files, empty, 1)


def main():
    with sandbox() as base:
        environment = os.environ | {"COLORTERM": "truecolor"}
        with (
            scene(base / "small", environment) as small,
            scene(base / "large", environment) as large,
            scene(base / "diffs", environment) as diffs,
        ):
            small.record(long_history(small.store, 10_000))
            large.record(long_history(large.store, 100_000))
            diffs.record(large_diffs(diffs.store))
            measure(small, large, diffs)


if __name__ == "__main__":
    main()
