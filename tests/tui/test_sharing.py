import subprocess

import pytest

from support.driving import SMALL, driving
from support.machines import Machine
from support.recording import run
from support.story import record_story
from support.terminal import Terminal
from turntree.core.api import Project


@pytest.fixture
def far(sandbox):
    with Machine(sandbox / "far") as machine:
        yield machine


def test_an_export_shows_its_secrets_and_masks_them(project, agent, sandbox):
    with agent.turn("connect to postgres://admin:hunter2@db.example"):
        pass
    project.settle()
    with driving(project, SMALL) as app:
        app.press("E")
        app.answer("../out.md")
        app.wait_for("1 possible secret will be masked")
        assert not (sandbox / "out.md").exists()
        app.press("y")
    assert "admin:*******@db" in (sandbox / "out.md").read_text()


def test_patches_run_from_the_mark_to_the_cursor(root, home, sandbox):
    with driving(record_story(root, home)) as app:
        app.press("k", "m", "k", "E", "enter")
        app.wait_for("1 patch from")
        app.press("y")
    [series] = sandbox.glob("*.patch")
    assert "scratch.txt" in series.read_text() and "greet.py" not in series.read_text()


def test_a_bundle_is_imported_into_an_empty_folder_and_restored(root, home, sandbox, far):
    session = record_story(root, home).current().session
    run("export", session, "--to", sandbox / "far" / "s.bundle", "--yes")
    with driving(Project(far.root, home=far.home.path), SMALL) as app:
        app.choose("import a bundle")
        app.answer("../missing")
        assert app.messages() == [f"{sandbox}/far/missing: No such file or directory."]
        app.choose("import a bundle")
        app.answer("../home")
        assert "home is not a bundle" in app.messages()[0]
        app.choose("import a bundle")
        app.answer("../s.bundle")
        assert "new checkpoints in 1 session" in app.messages()[0]
        app.wait_for("scratch.txt")
        assert "3 Diff" in app.text and not any(far.root.iterdir())
        app.press("#")
        assert "branch-2: Use an f-string" in app.text
        app.press("escape", "r", "2", "y")
    assert (far.root / "greet.py").read_text() == (root / "greet.py").read_text()


def test_push_here_and_pull_there(root, home, sandbox, far):
    record_story(root, home)
    remote = sandbox / "remote.git"
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    with Terminal(["turntree"], size=(200, 30)) as terminal:
        terminal.wait_for("Say hello")
        terminal.send(":push\r")
        terminal.wait_for("A git remote")
        terminal.send("../remote.git\r")
        terminal.wait_for("Go ahead?")
        terminal.send("y\r")
        terminal.wait_for_output("Pushed to")
        terminal.send(":pull\r")
        terminal.wait_for("Pull other")
        terminal.send("\r")  # the last one is offered
        terminal.wait_for_output("Nothing new.")
    with Terminal(["turntree"], cwd=far.root, env=far.env) as terminal:
        terminal.wait_for("ready to record")
        terminal.send(":pull\r")
        terminal.wait_for("A git remote")
        terminal.send(f"{remote}\r")
        terminal.wait_for("Your notes are untouched")


def test_a_failure_after_a_dialog_is_a_message(project):
    with driving(project) as app:
        app.choose("pull")
        app.answer("origin")  # there is no terminal to lend to git
        assert app.messages() == ["This terminal cannot be handed to another program."]
