"""Bisect on 10,000 checkpoints, and a search of 100,000 messages."""

import json
import random
import subprocess
import sysconfig
from contextlib import chdir
from functools import partial
from itertools import pairwise
from math import log2
from pathlib import Path

from support import history
from support.benchmarks import at_most, duration, heading, medians, row, sandbox, timed
from support.history import index_now
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.model.files import Entry, EntryKind
from turntree.core.model.home import Home
from turntree.core.model.records import Change, Conversation, Message, Role, Status
from turntree.core.objects.snapshots import compare, edit
from turntree.core.objects.store import ObjectStore
from turntree.core.protocol.client import stop_daemon

CHECKPOINTS, FILES, MESSAGES, FIRST_BAD = 10_000, 1_000, 100_000, 6_789
ROLES = (Role.PROMPT, Role.CALL, Role.REPLY, Role.CALL, Role.REPLY)
QUERIES = {
    "a rare word": "xylophone",
    "a common word": "return",
    "two words": "socket timeout",
    "part of a path": "t_7/file_1",
    "two rare CJK characters": "登录",
    "nothing that is there": "qqzzy",
}


def turntree(*arguments):
    return subprocess.run(["turntree", *arguments], check=True, capture_output=True).stdout


def path_of(number):
    return f"part_{number % 30}/file_{number % FILES}.txt"


def messages():
    """Real words: stretches of the standard library's source, 300 characters on average."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text, chance = "".join(f.read_text(errors="replace") for f in files), random.Random(0)
    for number in range(MESSAGES):
        start = chance.randrange(len(text) - 600)
        said = text[start : start + chance.randrange(20, 580)]
        yield Message(
            conversation="talk",
            id=f"{chance.getrandbits(128):032x}",
            role=ROLES[number % len(ROLES)],
            text=said + " xylophone 修复登录错误" * (number % 30_000 == 7),
            start=number,
            end=number + 1,
            at=history.AT,
        )


def build(home, root):
    store = ObjectStore.create(home.store(history.PROJECT))

    def file(text):
        return Entry(EntryKind.FILE, store.write_blob(text.encode()))

    snapshot = edit(store, None, {path_of(n): file("start") for n in range(FILES)})
    rows, changes = [], []
    for seq in range(1, CHECKPOINTS + 1):
        written = {path_of(seq % FILES): file(str(seq))}
        snapshot = edit(store, snapshot, written | ({"bug": file("")} if seq == FIRST_BAD else {}))
        place = {"conversation": "talk", "position": seq * MESSAGES // CHECKPOINTS}
        rows.append({"snapshot": snapshot, **place})
        changed = {"checkpoint": history.identifier(seq), "path": path_of(seq % FILES)}
        changes.append(Change(**changed, status=Status.MODIFIED, author=history.SESSION))
    store.flush()
    talk = Conversation(id="talk", session=history.SESSION, agent="claude", native_id="talk")
    checkpoints = history.seed(home, root, rows, talk, *changes, *messages())
    return store, {checkpoint.id: checkpoint.snapshot for checkpoint in checkpoints}


def bench_bisect(store, snapshots):
    ends = "--bad", history.identifier(CHECKPOINTS)
    answers = []
    run = partial(turntree, "bisect", "--json", *ends, "--", "test ! -e bug")
    seconds = timed(lambda: answers.append(json.loads(run())))
    [found], limit = answers, log2(CHECKPOINTS) + 3
    assert found["first_bad"] == history.identifier(FIRST_BAD)
    row("bisect: runs", str(found["tested"]), f"at most {limit:.1f}", found["tested"] <= limit)
    visited = [snapshots[trial["checkpoint"]] for trial in found["trials"]]
    changed = sum(
        bool(difference.new)
        for old, new in pairwise(visited)
        for difference in compare(store, old, new)
    )
    written = sum(trial["files_written"] for trial in found["trials"][1:])
    at_most("bisect: files rewritten / files that differ", written, changed, 1, show=str)
    row("bisect: in all, with a command that takes no time", duration(seconds))


def bench_search(project):
    row("search: indexing", duration(timed(lambda: index_now(access(project).home))))
    commands = [("sessions",), *(("search", text) for text in QUERIES.values())]
    samplers = [partial(timed, partial(turntree, *command)) for command in commands]
    baseline, *times = medians(*samplers, rounds=7)
    for name, seconds in zip(QUERIES, times, strict=True):
        at_most(f"search / sessions: {name}", seconds, baseline, 2)


def main():
    with sandbox() as base:
        home, root = Home.default(), base / "project"
        root.mkdir()
        home.create()
        store, snapshots = build(home, root)
        heading(f"Exploring {CHECKPOINTS:,} checkpoints and {MESSAGES:,} messages")
        try:
            with chdir(root):
                bench_search(Project(root))
                bench_bisect(store, snapshots)
        finally:
            stop_daemon(home)


if __name__ == "__main__":
    main()
