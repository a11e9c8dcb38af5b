"""Lines that are slow to count are counted in the background, and rightly."""

import random
import subprocess

import pytest

from support.recording import settled_log
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api import Kind
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.objects import diff, line_diff

LINES = [f"line {number}\n" for number in range(30_000)]
SHUFFLED = random.Random(0).sample(LINES, len(LINES))


def counted_by_git(folder, old, new):
    for name, lines in ("old", old), ("new", new):
        (folder / name).write_text("".join(lines))
    command = ["git", "diff", "--no-index", "--numstat", "old", "new"]
    return tuple(
        map(int, subprocess.run(command, cwd=folder, capture_output=True).stdout.split()[:2])
    )


def counts(project):
    step = settled_log(project, Kind.STEP)[0]
    return step.lines_added, step.lines_removed


@pytest.mark.parametrize(
    "new", [["first\n", *LINES[2:-1], "last"], [*LINES, *LINES], []], ids=["ends", "more", "none"]
)
def test_an_easy_change_to_a_long_file_is_counted_at_once(project, agent, root, tmp_path, new):
    (root / "long").write_text("".join(LINES))
    with agent.turn("edit"):
        agent.write("long", "".join(new))
    assert counts(project) == counted_by_git(tmp_path, LINES, new)


def test_a_count_that_a_dead_daemon_left_is_finished(project, root, home, tmp_path):
    (root / "long").write_text("".join(LINES))
    with Traps(home, tmp_path) as traps, ScriptedAgent(root, home) as agent:
        agent.begin("shuffle")
        with traps.armed("kill", ("lines.counting", 1)):
            agent.write("long", "".join(SHUFFLED))
            wait_for(lambda: traps.sprung(("lines.counting", 1)), "the count to begin")
        traps.start()
        assert counts(project) == (0, 0)
        agent.finish()
        wait_for(lambda: counts(project) != (0, 0), "the count")
        assert counts(project) == counted_by_git(tmp_path, LINES, SHUFFLED)


def test_nothing_waits_for_the_count(project, root, home, tmp_path):
    (root / "long").write_text("".join(LINES))
    with Traps(home, tmp_path) as traps, ScriptedAgent(root, home) as agent:
        with traps.armed("stall", ("lines.counting", 1)), agent.turn("shuffle"):
            agent.write("long", "".join(SHUFFLED))
            agent.write("short", "one\n")
            assert [step.lines_added for step in settled_log(project, Kind.STEP)] == [0, 1]
        wait_for(lambda: counts(project) != (0, 0), "the count")


def test_a_slow_diff_is_made_in_another_process(monkeypatch):
    old, new = ("".join(lines).encode() for lines in (LINES, SHUFFLED))
    expected = line_diff.spans(old, new, 3)
    monkeypatch.delattr(line_diff, "compare")
    assert diff.edits(old, new, 3) == expected
