"""A review of 500 files and 5,000 hunks, made over 1,000 steps, in a real pseudo-terminal."""

import os
import re
import time
from statistics import median

from bench_app import BASELINES, SIZE, STARTS, TURNTREE, scene, seconds_until, start_time

from support import history
from support.benchmarks import at_most, duration, heading, medians, row, sandbox
from turntree.core.api import Project, review
from turntree.core.model.files import Entry, EntryKind
from turntree.core.model.records import Change, Kind, Run, Status
from turntree.core.model.states import RunState
from turntree.core.objects.snapshots import edit

FILES, STEPS, STEPS_IN_TURN, HUNKS_IN_STEP = 500, 1000, 10, 5
HUNKS = STEPS * HUNKS_IN_STEP
LINES_APART = 20
LINES = HUNKS // FILES * LINES_APART
LAST_STEP, FIRST_HUNK = "round 99", "revised_0_5"
ACCEPTS = 25


def path_of(file):
    return f"src/part_{file // 20:02}/file_{file:03}.py"


def text_of(file, passes):
    """Each pass over the project changes every other one of a file's ten places."""

    def name(line):
        place, offset = divmod(line, LINES_APART)
        return "revised" if offset == 5 and place % (STEPS // FILES) < passes else "value"

    return "".join(f"{name(n)}_{file}_{n} = compute({n}, 'text')\n" for n in range(LINES))


def record(where):
    def written(snapshot, texts):
        for path, text in texts.items():
            (where.root / path).parent.mkdir(parents=True, exist_ok=True)
            (where.root / path).write_text(text)
        blobs = {path: where.store.write_blob(text.encode()) for path, text in texts.items()}
        return edit(where.store, snapshot, {p: Entry(EntryKind.FILE, b) for p, b in blobs.items()})

    def add(kind, label, base):
        row = {"kind": kind, "label": label, "base": base, "snapshot": snapshot}
        rows.append(row | {"run": run.id, "to_review": True})

    rows, more = [], []
    snapshot = written(None, {path_of(file): text_of(file, 0) for file in range(FILES)})
    for turn in range(STEPS // STEPS_IN_TURN):
        prompt = f"Revise the values, round {turn}."
        ids = {"id": f"run-{turn}", "task": f"task-{turn}", "session": history.SESSION}
        run = Run(**ids, state=RunState.DONE, prompt=prompt, created_at=history.AT)
        more.append(run)
        add(Kind.PROMPT, prompt, snapshot if turn else None)
        for step in range(turn * STEPS_IN_TURN, (turn + 1) * STEPS_IN_TURN):
            passes, file = divmod(step, FILES)
            path = path_of(file)
            base, snapshot = snapshot, written(snapshot, {path: text_of(file, passes + 1)})
            add(Kind.STEP, f"Edit {path}", base)
            made = {"checkpoint": history.identifier(len(rows)), "author": history.SESSION}
            more.append(Change(path=path, status=Status.MODIFIED, **made))
        add(Kind.TURN, prompt, snapshot)
    history.seed(where.home, where.root, rows, *more)
    where.store.flush()


def first_screen(where, *, at_once=False, cached=True):
    """From the key, in a new process that is idle, or that has only just painted its timeline."""
    if not cached:
        where.home.review_cache(history.FOLDER).unlink()
    with where.terminal() as terminal:
        seconds_until(terminal, LAST_STEP if at_once else f"{HUNKS:,}")
        if not at_once:
            terminal.drain(1.5)
        return seconds_until(terminal, FIRST_HUNK, "M")


def repaint(terminal, key, is_painted):
    """Output is parsed only afterwards, since that is slower than what is measured."""
    before, known, chunks = terminal.text, len(terminal.output), []
    start = time.perf_counter()
    terminal.send(key)
    while data := terminal.read(0.3 if chunks else 10):
        chunks.append((time.perf_counter() - start, data))
    del terminal.output[known:]
    painted = []
    for seconds, data in chunks:
        terminal.output += data
        painted += [seconds] * is_painted(before, terminal.text)
    assert painted, f"{key} painted nothing:\n{terminal.text}"
    return painted[0]


def cursor_moved(before, after):
    def cursor(text):
        return re.findall(r"▌[^▌\n]*", text)

    return len(cursor(after)) == len(cursor(before)) and cursor(after) != cursor(before)


def hunk_went(before, after):
    """The first hunk has gone, and one more has come into view at the bottom."""
    old, new = (re.findall(r"(?:value|revised)_\d+_\d+", text) for text in (before, after))
    first = next(name for name in old if name.startswith("revised"))
    return first not in new and new[-1] not in old


def scrolled(before, after):
    return before.splitlines()[-3] != after.splitlines()[-3]


def key_times(where):
    """The median wait for the repaint after a cursor key, an accept, and a key that scrolls."""
    with where.terminal([*TURNTREE, "review"]) as terminal:
        seconds_until(terminal, FIRST_HUNK)
        terminal.drain(1.5)
        moves, accepts = [], []
        for _ in range(ACCEPTS):
            moves += [repaint(terminal, key, cursor_moved) for key in "jk"]
            accepts.append(repaint(terminal, "a", hunk_went))
        terminal.send("j" * SIZE[1])
        terminal.drain(1.5)
        scrolls = [repaint(terminal, "j", scrolled) for _ in range(ACCEPTS)]
    return median(moves), median(accepts), median(scrolls)


def hunks_in(where):
    found = review.read(Project(where.root, home=where.home.path))
    return len(found.files), found.hunks


def reported(work, ours, baseline):
    row(work, f"{duration(ours)} / {duration(baseline)} = {ours / baseline:.2f}x")


def measure(where):
    heading(f"A review of {FILES} files and {HUNKS:,} hunks at {SIZE[0]}x{SIZE[1]}")
    assert hunks_in(where) == (FILES, HUNKS)
    empty, idle, at_once, uncached, command = medians(
        lambda: start_time(where, [*BASELINES, "empty"], "painted"),
        lambda: first_screen(where),
        lambda: first_screen(where, at_once=True),
        lambda: first_screen(where, at_once=True, cached=False),
        lambda: start_time(where, [*TURNTREE, "review"], FIRST_HUNK),
        rounds=STARTS,
    )
    at_most("first screen / empty app's start", idle, empty, 1)
    at_most("the same, while the app is still starting", at_once, empty, 1)
    reported("the same, with no cache", uncached, empty)
    reported("the whole start of `turntree review`", command, empty)
    move, accept, scroll = key_times(where)
    assert hunks_in(where)[1] == HUNKS - ACCEPTS
    at_most("accept's repaint / cursor key's", accept, move, 3)
    reported("the same, where the cursor key scrolls", accept, scroll)


def main():
    with sandbox() as base, scene(base, os.environ | {"COLORTERM": "truecolor"}) as where:
        record(where)
        measure(where)


if __name__ == "__main__":
    main()
