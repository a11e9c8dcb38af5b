"""The commit preview, over a real repository."""

import pytest

from support.driving import SMALL, driving, press, settle
from support.recording import settled_log
from support.repositories import commit, git
from support.terminal import Terminal
from turntree.core.api import review
from turntree.core.demo.agent import ScriptedAgent
from turntree.tui.shell.app import TurntreeApp

OPEN = ":", *"commit", "enter"


@pytest.fixture
def work(root, home, project):
    """Two turns of one session, and one of another."""
    git("init", "-qb", "main")
    commit(root, "notes", "one\n", "Start")
    with ScriptedAgent(root, home) as agent:
        with agent.turn("Write a greeting"):
            agent.bash("echo hello > greet.py; echo check > test_greet.py")
        with agent.turn("Add a [bold]note"):
            agent.bash("echo two >> notes")
    with ScriptedAgent(root, home) as agent, agent.turn("Say goodbye"):
        agent.write("bye.py", "bye\n")
    settled_log(project)


def subjects():
    return git("log", "--format=%s").splitlines()


def hook(root, script):
    path = root / ".git" / "hooks" / "pre-commit"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_it_commits_what_is_chosen_and_undoes_it(work, project, root):
    with driving(project, SMALL) as app:
        app.press(*OPEN)
        assert "4 files" in app.text, "nothing is accepted, so it offers everything"
        app.press("s", *"goodbye", "enter")
        assert "bye.py" in app.text and "1 file " in app.text
        app.press("escape")

        review.read(project)
        review.accept(project, ["greet.py", "notes"])
        app.press(*OPEN)
        assert "2 files" in app.text and "uncommitted in bye.py, test_greet.py" in app.text
        app.press("t", "G", "e", *" too", "ctrl+j", "ctrl+j", *"Why", "enter", "a")
        assert "Add a [bold]note too" in app.text and "Makes 3 commits on main" in app.text
        app.press("a", "y")
        assert app.messages() == ["Made 2 commits on main. u undoes it."]
        assert subjects() == ["Add a [bold]note too", "Write a greeting", "Start"]
        assert git("log", "-1", "--format=%b").startswith("Why")
        assert git("status", "--porcelain") == "?? bye.py\n?? test_greet.py"

        app.press("u", "y")
        app.wait_until(lambda: subjects() == ["Start"], "the undo")
        assert (root / "notes").read_text() == "one\ntwo\n"


def test_a_failing_hook_is_shown_and_the_message_is_kept(work, project, root, home):
    hook(root, r"printf '\033[31mlint: [red]greet.py is wrong\n'; exit 1")
    with driving(project, SMALL) as app:
        app.press(*OPEN, "e")
        app.answer("My own words")
        app.press("y")
        assert "lint: [red]greet.py is wrong" in app.text
        app.press("escape")
        assert "o shows the output" in app.text and subjects() == ["Start"]
        hook(root, "exit 0")
        app.press("escape", *OPEN)
        with ScriptedAgent(root, home) as agent, agent.turn("Come late"):
            agent.write("late.py", "unseen\n")
        app.press("y")
        assert len(app.messages()) == 1 and subjects() == ["Start"]
        assert "late.py" in app.text, "it commits only what it has shown"
        app.press("y")
    assert subjects() == ["My own words", "Start"]


def test_a_file_that_cannot_be_separated_is_named(root, project, agent):
    git("init", "-qb", "main")
    commit(root, "notes", "one\n", "Start")
    project.checkpoint()
    (root / "notes").write_text("one\nmine\n")
    with agent.turn("Shout"):
        agent.edit("notes", "mine", "mine, LOUDER")
    with driving(project, SMALL) as app:
        app.press(*OPEN)
        assert "notes" in app.text and "m commits your own lines there too" in app.text
        app.press("y")
        assert "notes" in app.messages()[0] and subjects() == ["Start"]
        app.press("m", "Y")
    assert git("show", "HEAD:notes") == "one\nmine, LOUDER"


def test_a_hook_can_ask_at_the_terminal(work, project, root):
    ask = 'echo checking; printf "Sure? " > /dev/tty; read ok < /dev/tty; test "$ok" = yes'
    hook(root, f"test -e .git/asked && exit; {ask} && touch .git/asked")
    review.read(project)
    review.accept(project)
    with Terminal(["turntree"]) as terminal:
        terminal.wait_for("Say goodbye")
        terminal.send(":commit\r")
        terminal.wait_for("all sessions")
        terminal.send("te by me\ry")
        terminal.wait_for_output("checking")
        terminal.wait_for_output("Sure")
        terminal.send("\x03")
        terminal.wait_for_output("Sure", "Nothing was committed")
        assert subjects() == ["Start"]
        terminal.send("qy")
        terminal.wait_for_output("Sure", "Sure")
        terminal.send("yes\r")
        terminal.wait_for("Made 3 commits")
    assert subjects()[2:] == ["Write a greeting by me", "Start"]


def test_looks(snap_compare, work, project):
    review.read(project)
    review.accept(project, ["greet.py", "test_greet.py", "notes"])

    async def steps(pilot):
        await settle(pilot)
        await press(pilot, *OPEN, "t")

    assert snap_compare(TurntreeApp(project), terminal_size=SMALL, run_before=steps)
