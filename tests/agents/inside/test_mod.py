"""`/turntree` in the real Claude Code, answered by the mod."""

import json
import os
import shutil
import time

import pytest

from support.agents import run_to_end
from support.claude_box import finished, script, shows
from support.npm_agents import use_release
from support.recording import run, settled_log
from support.runs import outcomes
from turntree.core.model.records import Kind

QUESTION = "Go ahead?"
DEAF_SECONDS = 1
"""Longer than a new dialog ignores an answer, which nothing on the screen shows."""


@pytest.fixture(autouse=True)
def model(claude):
    script(claude, "ONE", "TWO", "THREE")


def names(root):
    return {path.name for path in root.iterdir()}


def checkpoint_ids(project):
    """Only ids, as a checkpoint's place in the transcript is settled later."""
    return [each.id for each in settled_log(project)]


def open_dialog(pane, words):
    pane.submit(words)
    pane.wait_for(QUESTION)
    time.sleep(DEAF_SECONDS)
    pane.press("Down")
    pane.wait_for("❯ 2. No")


def close_dialog(pane, key):
    pane.press(key)
    pane.wait_until(lambda: QUESTION not in pane.text, "the dialog to close")


def visit_app(pane, words, shown):
    pane.submit(words)
    pane.wait_until(lambda: "return to agent" in pane.text and shown in pane.text, "the app")
    pane.press("q")
    pane.wait_for("manual mode")


def assert_model_saw_no_command(claude, sandbox):
    sent = json.dumps(claude.requests).replace(str(sandbox), "")
    assert not [words for words in ("turntree", QUESTION, "Nothing was changed") if words in sent]


@pytest.mark.parametrize("command", [("turntree", "claude"), ("claude",)], ids=["launch", "setup"])
def test_every_command(claude, tmux, command, root, project, sandbox):
    if command == ("claude",):
        run("setup", "claude", "--yes")
        (decoy := sandbox / "decoy" / "turntree").parent.mkdir()
        decoy.symlink_to(shutil.which("false"))
        command = (f"PATH={decoy.parent}:{os.environ['PATH']}", *command)
    pane = tmux.claude("ONE", command=command, size=(80, 40))
    finished(pane, project, 1)
    visit_app(pane, "/turntree", "touch one")
    visit_app(pane, "/turntree review", "1 hunk left")
    pane.submit("TWO")
    finished(pane, project, 2)
    log = checkpoint_ids(project)

    pane.submit("/turntree bakc")
    pane.wait_for("There is no `/turntree bakc`")
    open_dialog(pane, "/turntree back")
    assert "delete two" in pane.text and 'Restore to before "TWO"' in pane.text
    close_dialog(pane, "Escape")
    pane.wait_for("Nothing was changed.")
    assert checkpoint_ids(project) == log and outcomes(project) == ["done"] * 2
    assert [each.activity for each in project.sessions()] == ["open"]

    open_dialog(pane, "/turntree back")
    close_dialog(pane, "1")
    shows(pane, "TWO", gone="two-done")
    pane.wait_for("Done: 1 path changed")
    assert names(root) == {"one"} and "one-done" in pane.text

    pane.press("C-u")
    shows(pane, "")
    open_dialog(pane, "/turntree undo")
    close_dialog(pane, "1")
    pane.wait_for("two-done")
    assert names(root) == {"one", "two"}
    pane.submit("/turntree redo --yes")
    shows(pane, "TWO", gone="two-done")
    assert names(root) == {"one"} and len(claude.requests) == 4

    pane.press("C-u")
    shows(pane, "")
    pane.submit("THREE")
    finished(pane, project, 3)
    assert claude.markers_sent() == ["ONE", "THREE"]
    assert not any(each.gap for each in settled_log(project))
    pane.submit("/exit")
    pane.wait_until(lambda: pane.show("#{pane_dead}") == "1", "the agent to end")
    claude.run("AGAIN", "--continue")
    assert claude.markers_sent("ONE", "TWO", "THREE", "AGAIN") == ["ONE", "THREE", "AGAIN"]
    assert_model_saw_no_command(claude, sandbox)


def test_both_ways_at_once_with_the_users_own_flags(claude, tmux, root, project, sandbox):
    run("setup", "claude", "--yes")
    (skill := sandbox / "mine" / "skills" / "hello" / "SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: hello\ndescription: MY-OWN-SKILL\n---\n")
    flags = f"--plugin-dir={sandbox / 'mine'}", '--settings={"env": {"MINE": "1"}}'
    pane = tmux.claude("ONE", *flags, "--permission-mode=dontAsk")  # which has no dialogs
    finished(pane, project, 1)
    assert "MY-OWN-SKILL" in json.dumps(claude.requests)

    pane.submit("/turntree back")
    pane.wait_for("To go ahead, type: /turntree back --yes")
    assert pane.text.count("delete one") == 1 and "blocked by hook" not in pane.text
    pane.submit("/turntree back --yes")
    shows(pane, "ONE", gone="one-done")
    pane.wait_for("Done: 1 path changed")
    assert names(root) == set() and len(settled_log(project, Kind.PROMPT)) == 1

    assert "/turntree back [N]" in run_to_end(["claude", "-p", "/turntree help"]).stdout
    assert len(claude.requests) == 2
    assert_model_saw_no_command(claude, sandbox)


def test_a_long_preview_and_words_typed_into_the_dialog(claude, tmux, root, project, sandbox):
    long = "x" * 200
    claude.script["MANY"] = [[claude.shell(f"touch {long}{{1..12}}")]]
    pane = tmux.claude("MANY", size=(80, 60))
    finished(pane, project, 1)
    open_dialog(pane, "/turntree back")
    assert "The preview is above." in pane.text and "and 4 more" in pane.text
    pane.press("Down")
    pane.wait_for("❯ 3.")
    pane.submit("yes but keep the first")
    shows(pane, "yes but keep the first")
    assert len(names(root)) == 12
    assert_model_saw_no_command(claude, sandbox)


@pytest.mark.slow
def test_a_release_that_cannot_lend_its_terminal(claude, tmux, root, project, sandbox):
    run("setup", "claude", "--yes")
    use_release("claude", "2.1.300")
    pane = tmux.claude("ONE", command=("claude",))
    finished(pane, project, 1)
    pane.submit("/turntree review")
    pane.wait_for("In another terminal, run: turntree -C")
    open_dialog(pane, "/turntree back")
    close_dialog(pane, "Escape")
    pane.wait_for("Nothing was changed.")
    open_dialog(pane, "/turntree back")
    close_dialog(pane, "1")
    shows(pane, "ONE", gone="one-done")
    assert names(root) == set() and outcomes(project) == ["done"] and len(claude.requests) == 2
    assert_model_saw_no_command(claude, sandbox)


@pytest.mark.parametrize("release", [None, pytest.param("2.1.200", marks=pytest.mark.slow)])
def test_without_mods_setup_leaves_the_command_to_the_hook(claude, tmux, project, sandbox, release):
    run("setup", "claude", "--yes")
    if release:
        use_release("claude", release)
    pane = tmux.claude("ONE", command=("claude",), mods=False)
    finished(pane, project, 1)
    pane.submit("/turntree back")
    pane.wait_for("To go ahead, type: /turntree back --yes")
    assert "blocked by hook" in pane.text and len(claude.requests) == 2
    assert_model_saw_no_command(claude, sandbox)
