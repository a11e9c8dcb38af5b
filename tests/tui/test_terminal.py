"""The installed command, in a real pseudo-terminal."""

import os
import re

import pytest

from support.story import record_story
from support.terminal import Terminal
from turntree.tui.features.timeline.live import POLL_SECONDS


@pytest.fixture
def story(root, home):
    return record_story(root, home)


def test_keys_typed_ahead_restore_and_one_more_resumes_the_agent(story, root):
    with Terminal(["turntree"]) as terminal:
        terminal.wait_for("Say hello")
        terminal.send("Lgood\r^ry")
        terminal.wait_for("resumes the agent")
        assert (root / "scratch.txt").exists()
        assert [each.name for each in story.log() if each.name] == ["good"]
        terminal.send("\r")
        terminal.wait_for("Press Enter")
        terminal.send("\r")
        terminal.wait_for("I added the opening hours")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


def test_a_shell_opens_in_a_copy_of_the_checkpoint_and_leads_back(story, root):
    with Terminal(["turntree"]) as terminal:
        terminal.wait_for("Say hello")
        terminal.send("^!")
        terminal.wait_for("This is a scratch copy")
        terminal.send("cat scratch.txt; rm greet.py; exit\r")
        terminal.wait_for_output("junk\r\n", "Timeline")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    assert (root / "greet.py").exists() and not (root / "scratch.txt").exists()


def test_it_writes_nothing_while_idle(story):
    with Terminal(["turntree"]) as terminal:
        terminal.wait_for("✓ ready")
        terminal.wait_for("Say hello")
        terminal.wait_for("3 to review")
        terminal.drain(1.5)
        assert terminal.read(POLL_SECONDS + 0.5) == b""


@pytest.mark.parametrize(
    ("variables", "colours"),
    [({"TERM": "xterm"}, rb"[34]8;[25];"), ({"NO_COLOR": "1"}, rb"\b([349][0-8]|10[0-7])\b")],
    ids=["sixteen", "none"],
)
def test_it_keeps_to_the_colours_that_there_are(story, variables, colours):
    with Terminal(["turntree"], env=os.environ | variables) as terminal:
        terminal.wait_for("Say hello")
        terminal.send("^r")
        terminal.wait_for("can be undone")
        styles = set(re.findall(rb"\x1b\[([0-9;]+)m", bytes(terminal.output)))
        assert styles
        assert not [style for style in styles if re.search(colours, style)]
