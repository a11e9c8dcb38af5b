"""Driving the real Claude Code from the app."""

import pytest

from support.driving import SMALL, driving
from support.recording import kill_daemon, settled_log
from support.runs import Latch, configure, is_alive, runs_of
from support.scripted_model import Gate


def test_a_prompt_streams_asks_and_is_picked_up_by_a_reopened_app(claude, project, root):
    claude.script = {
        "make it\nnow": [
            [{"text": "I will [bold]touch\x1b[31m it."}, claude.shell("touch a")],
            [claude.shell("touch b")],
            [{"text": "All done."}],
        ]
    }
    with driving(project) as app:
        app.press("s", "enter")
        assert app.messages() == ["The prompt is empty."]
        app.run(app.pilot.press(*"make it", "escape", "s", "ctrl+j", *"now", "enter"))
        app.wait_for("Needs permission: Bash touch a")
        app.press("y", "n")  # keys meant for the timeline answer nothing

    with driving(project, SMALL) as app:
        app.wait_for(r"I will [bold]touch\x1b[31m it.")
        app.press("i")
        assert "command: touch a" in app.text
        app.press("y")
        app.wait_for("Needs permission: Bash touch b")
        app.press("i", "n")
        app.wait_for("✓ Done")
        app.wait_for("All done.")
        app.press("escape")
        assert "✓ Done" not in app.text
    assert [path.name for path in root.iterdir()] == ["a"]


def test_the_queue_shows_the_limits_and_discards(claude, project, home):
    configure(home, runs_per_project=0)
    first, second = project.start("first in line").id, project.start("second in line").id
    with driving(project) as app:
        app.wait_for("1 other session waiting")
        app.press("Q")
        assert "limits.runs_per_project" in app.text and "0 of 0" in app.text
        app.press("j", "X")
        app.wait_until(lambda: project.session(second).state == "idle", "the discard")
        app.wait_until(lambda: "queued  second" not in app.text, "the list to follow")
        assert project.session(first).state == "queued"


@pytest.fixture
def thinking(claude, project):
    """A driven session that has made `a`, and waits for the model."""
    gate = Gate()
    claude.script = {"work": [[claude.shell("touch a")], [{"gate": gate}, claude.shell("touch b")]]}
    session = project.start("work", allow=["Bash"]).id
    gate.wait_until_reached()
    settled_log(project)
    return session, gate


@pytest.mark.slow
def test_pausing_and_resuming_with_an_edit(claude, project, root, thinking):
    _, gate = thinking
    with driving(project) as app:
        app.wait_for("Running")
        app.press("p")
        app.wait_for("‖ Paused")
        app.press("I", *" less", "enter")
        app.wait_for("Running")
        claude.script.clear()
        gate.open()
        app.wait_for("✓ Done")
    assert "work less" in claude.sent() and not (root / "b").exists()


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["r p y", "p < y"])
def test_going_back_during_a_run_pauses_first(project, root, thinking, keys):
    session, _ = thinking
    with driving(project) as app:
        app.wait_for("Running")
        app.press("g", *keys.split())
        app.wait_until(lambda: not (root / "a").exists(), "the restore")
        assert project.session(session).state == "idle"
        app.press("s")
        assert app.app.focused.text == "work"


@pytest.mark.slow
def test_after_a_crash_the_app_offers_to_continue(claude, project, home, sandbox):
    latch = Latch(sandbox)
    claude.script = {"work": [[claude.shell(latch.command)]]}
    failed = project.start("work", allow=["Bash"]).id
    shell = latch.wait_until_reached()
    kill_daemon(home)
    claude.script = {"cut short": [[{"text": "Carrying on."}]]}
    with driving(project) as app:
        app.wait_for("p continues from the latest checkpoint")
        assert "The daemon was killed" in app.text and not is_alive(shell)
        app.press("p")
        app.wait_for("Carrying on.")
        app.wait_for("✓ Done")
    assert project.sessions()[0].forked_from == failed


@pytest.mark.slow
def test_cancelling_and_handing_a_checkpoint_over(claude, project, root, thinking):
    session, _ = thinking
    claude.script = {}
    with driving(project) as app:
        app.wait_for("Running")
        app.press("X", "y")
        app.wait_for("Cancelled")
        app.press("g", ">")
        app.answer("claude")
        app.press("y")
        app.wait_for("✓ Done")
    assert not (root / "a").exists() and "tool_use" not in claude.sent()
    assert "work" in runs_of(project, session)[-1].prompt
