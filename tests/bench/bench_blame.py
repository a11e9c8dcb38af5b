"""Blame of a file changed 500 times among 10,000 checkpoints, against `git blame` on the same."""

import random
import shutil
import subprocess
from contextlib import ExitStack

from support import history
from support.benchmarks import CACHE, at_most, heading, medians, sandbox, timed
from turntree.core.api import Project
from turntree.core.db import schema
from turntree.core.model.files import Entry, EntryKind
from turntree.core.model.home import Home
from turntree.core.model.records import Change, Status
from turntree.core.objects.snapshots import edit
from turntree.core.objects.store import ObjectStore
from turntree.core.protocol.client import stop_daemon

CHECKPOINTS, EVERY, LINES = 10_000, 20, 1000
BLAMED = "src/part_0/blamed.py"
OTHERS = [f"src/part_{n // 20}/file_{n}.py" for n in range(200)]


def steps():
    """The files that each checkpoint writes."""
    chance = random.Random(0)
    lines = [f"value_{n} = compute({n})\n" for n in range(LINES)]
    yield dict.fromkeys(OTHERS, "start\n") | {BLAMED: "".join(lines)}
    for number in range(1, CHECKPOINTS):
        if number % EVERY == 1:
            lines[chance.randrange(LINES)] = f"changed_in = {number}\n"
            yield {BLAMED: "".join(lines)}
        else:
            yield {chance.choice(OTHERS): f"step {number}\n"}


def record(root, home):
    home.create()
    store = ObjectStore.create(home.store(history.PROJECT))
    rows, changes, snapshot = [], [], None
    for seq, written in enumerate(steps(), 1):
        blobs = {path: store.write_blob(text.encode()) for path, text in written.items()}
        entries = {path: Entry(EntryKind.FILE, blob) for path, blob in blobs.items()}
        base, snapshot = snapshot, edit(store, snapshot, entries)
        rows.append({"base": base, "snapshot": snapshot})
        made = {"checkpoint": history.identifier(seq), "author": history.SESSION}
        changes += [Change(path=path, status=Status.MODIFIED, **made) for path in written if base]
    history.seed(home, root, rows, *changes)


def commit(repository):
    stream = []
    for number, written in enumerate(steps()):
        stream.append(f"commit refs/heads/main\ncommitter t <t@t> {number + 1} +0000\ndata 0\n")
        stream += [f"M 644 inline {p}\ndata {len(text)}\n{text}" for p, text in written.items()]
    git(repository, "init", "--bare", "--initial-branch=main")
    git(repository, "fast-import", input="".join(stream))


def git(repository, *arguments, **options):
    command = ["git", "-C", repository, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def main():
    heading("Blame")
    base = (CACHE / f"blame-{schema.VERSION}").resolve()
    root, home, repository = base / "project", base / "home", base / "twin.git"
    with sandbox(), ExitStack() as stack:
        stack.callback(stop_daemon, Home(home))
        if not (base / "built").exists():
            shutil.rmtree(base, ignore_errors=True)
            root.mkdir(parents=True)
            repository.mkdir()
            record(root, Home(home))
            commit(repository)
            (base / "built").touch()

        def ours():
            return Project(root, home=home).blame(BLAMED, at="@")

        def theirs():
            return git(repository, "blame", "--line-porcelain", "main", "--", BLAMED)

        # A commit's time is its checkpoint's `seq`. The first stands for before recording.
        times = [int(x.split()[1]) for x in theirs().splitlines() if x.startswith("committer-time")]
        expected = [history.identifier(seq) if seq > 1 else None for seq in times]
        assert [line.checkpoint for line in ours()] == expected, "git blames other steps"

        figure, baseline, start_up = medians(
            lambda: timed(ours),
            lambda: timed(lambda: git(repository, "blame", "main", "--", BLAMED)),
            lambda: timed(lambda: git(repository, "rev-parse", "main")),
            rounds=7,
        )
        at_most("500 changes in 10,000 checkpoints / git blame", figure, baseline - start_up, 2)


if __name__ == "__main__":
    main()
