"""An open Claude Code follows restores, and takes prompts, from outside its terminal."""

import os
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support.claude_box import box, finished, script, shows
from support.npm_agents import use_release
from support.recording import run, settled_log
from support.repositories import commit, git
from support.scripted_model import Gate
from turntree.core.api import Project

SWITCHED = "The conversation has switched"


def linked(pane, home):
    pane.wait_until(home.link_answer(pane.pid).exists, "the mod to link")


def paste(pane):
    pane.tmux("set-buffer", "\n".join(f"pasted {n}" for n in range(30)))
    pane.tmux("paste-buffer", "-pt", pane.id)
    pane.wait_for("[Pasted text")


@pytest.fixture
def in_a_subfolder(root, project, monkeypatch):
    """Claude Code files a conversation under the folder that it was started in."""
    subprocess.run(["git", "init", "-q"], check=True)
    (root / "sub").mkdir()
    (root / "sub" / "kept").touch()
    monkeypatch.chdir(root / "sub")


@pytest.mark.usefixtures("in_a_subfolder")
def test_it_follows_restore_undo_and_redo_and_keeps_a_draft(claude, tmux, project, home):
    script(claude, "ONE", "TWO", "THREE", "FOUR")
    pane = tmux.claude("ONE", "--permission-mode=acceptEdits")
    finished(pane, project, 1)
    pane.submit("TWO")
    finished(pane, project, 2)
    linked(pane, home)
    pid = pane.pid

    said = run("back", "--yes").stdout
    assert "switches to the restored conversation by itself" in said and "--resume" not in said
    shows(pane, "TWO", gone="two-done")
    pane.wait_for(f'Restored to before "TWO". {SWITCHED}')
    project.undo()
    pane.wait_for("two-done")
    shows(pane, "")
    project.redo()
    shows(pane, "TWO", gone="two-done")

    pane.press("C-u")
    pane.type("THREE half typed")
    paste(pane)
    run("daemon", "stop")
    project.undo()
    project.redo()
    project.undo()
    assert project.redo().open_agents[0].follows
    pane.wait_until(lambda: not list(home.links.glob("*/switch-*")), "the last switch")
    pane.wait_for("The box is left as it is")
    pane.wait_until(lambda: "two-done" not in pane.text, "the old conversation to go")
    pane.submit(" and more")
    finished(pane, project, 3)
    assert claude.markers_sent() == ["ONE", "THREE"]
    assert all(each in claude.sent() for each in ("half typed", "pasted 29", "and more"))
    assert SWITCHED not in claude.sent() and "[turntree]" not in claude.sent()

    project.back(2)
    shows(pane, "ONE", gone="one-done")
    project.undo()
    pane.wait_for("three-done")
    project.redo()
    shows(pane, "ONE", gone="one-done")
    pane.press("C-u")
    pane.submit("FOUR")
    finished(pane, project, 4)
    assert claude.markers_sent() == ["FOUR"]
    assert len(project.sessions()) == 1 and pane.pid == pid and "accept edits on" in pane.text
    assert not any(each.out_of_step for each in project.log() if each.kind != "safety")


@pytest.mark.slow
def test_an_early_release_with_mods_follows_and_takes_prompts(claude, tmux, project, home):
    use_release("claude", "2.1.300")
    script(claude, "ONE", "TWO")
    pane = tmux.claude("ONE")
    finished(pane, project, 1)
    linked(pane, home)
    pane.type("half typed")
    assert project.tell("TWO", session=project.sessions()[0].id).submitted
    finished(pane, project, 2)
    project.back(2)
    pane.wait_for("The box is left as it is")
    shows(pane, "half typed", gone="one-done")
    project.undo()
    pane.wait_for('Undid: restore to before "ONE"')
    shows(pane, "half typed")
    paste(pane)
    id = project.back().resume[-1]
    pane.wait_for(f"To switch it, type /resume {id}")
    assert box(pane).startswith("half typed[Pasted text")


def test_comments_are_submitted_once_when_it_is_idle(claude, tmux, project, home, latch):
    claude.script = {
        "ONE": [[claude.shell("echo 'a = 1' > f.py")], [{"text": "one-done"}]],
        "Name it well": [[claude.shell("echo 'first = 1' > f.py")], [{"text": "renamed"}]],
        "SLOW": [[claude.shell(latch.command)], [{"text": "slow-done"}]],
        "LATER": [[{"text": "later-done"}]],
        "LAST": [[{"text": "last-done"}]],
    }
    pane = tmux.claude("ONE")
    finished(pane, project, 1)
    linked(pane, home)
    pane.type("SLOW half typed")
    project.comment("f.py", "Name it well", line=1)
    assert "Sent to Claude Code, which has session" in run("review", "send").stdout
    finished(pane, project, 2)
    assert claude.markers_sent() == ["ONE", "Name it well"] and box(pane) == "SLOW half typed"
    assert [c.answer for c in project.comments()] == ["-a = 1\n+first = 1"]

    pane.submit(" on")
    latch.wait_until_reached()
    session = project.sessions()[0].id
    project.tell("DISCARDED", session=session)
    assert "with your next prompt" in project.tell("/DISCARDED", session=session).words
    run("cancel", session, "--waiting")
    text = "LATER " + "long " * 3000 + "end"
    assert "gets this when its turn ends" in project.tell(text, session=session).words
    [order] = home.links.glob("*/prompt-*")
    assert stat.S_IMODE(order.stat().st_mode) == 0o600
    run("daemon", "stop")
    latch.open()
    finished(pane, project, 4)
    assert not project.tell("turntree back --yes", session=session).submitted
    pane.submit("LAST")
    finished(pane, project, 5)
    assert claude.sent().count("turntree back --yes") == 1 and not settled_log(project, "safety")
    assert [claude.sent().count(each) for each in ("Name it well", text, "DISCARDED")] == [1, 1, 0]
    assert project.waiting_prompts() == []
    assert [each.name for each in home.links.glob("*/*.json") if "status" not in each.name] == [
        "agent.json"
    ]


def test_only_the_sessions_own_agent_follows_or_else_an_empty_one(claude, tmux, project, home):
    script(claude, "ONE", "TWO", "OTHER", "THREE", "STILL")
    first = tmux.claude("ONE")
    finished(first, project, 1)
    [session] = project.sessions()
    first.submit("TWO")
    finished(first, project, 2)
    second = tmux.claude("OTHER")
    finished(second, project, 3)
    linked(first, home)
    linked(second, home)

    done = project.back(session=session.id)
    assert [(each.session, each.follows) for each in done.open_agents] == [(session.id, True)]
    shows(first, "TWO", gone="two-done")
    os.kill(first.pid, signal.SIGTERM)
    first.wait_until(lambda: first.show("#{pane_dead}") == "1", "it to exit")
    said = run("restore", done.target, "--yes").stdout
    assert "which it keeps. To switch it, type there: /resume " in said and "--resume" in said
    second.submit("STILL")
    finished(second, project, 4)
    assert claude.markers_sent("OTHER", "STILL", "one-done") == ["OTHER", "STILL"]

    second.submit("/clear")
    second.wait_until(lambda: len(project.sessions()) == 3, "the empty conversation")
    assert project.restore(done.target).open_agents[0].follows
    second.wait_for("one-done")
    shows(second, "TWO")
    second.press("C-u")
    second.submit("THREE")
    finished(second, project, 5)
    assert claude.markers_sent() == ["ONE", "THREE"] and len(project.sessions()) == 2
    run("daemon", "stop")
    run("checkpoint")
    second.wait_until(lambda: [*home.links.iterdir()] == [home.links / str(second.pid)], "tidying")


def test_a_switch_waits_for_a_dialog_and_a_refused_one_gives_the_line(claude, tmux, project, home):
    script(claude, "ONE", "TWO")
    pane = tmux.claude("ONE")
    finished(pane, project, 1)
    pane.submit("TWO")
    finished(pane, project, 2)
    linked(pane, home)
    pane.submit("/model")
    pane.wait_for("Select model")
    assert project.back().open_agents[0].follows
    pane.press("Escape")
    shows(pane, "TWO", gone="two-done")

    pane.press("C-u")
    pane.submit("/model")
    pane.wait_for("Select model")
    id = project.undo().resume[-1]
    next(Path.home().glob(f".claude/projects/*/{id}.jsonl")).unlink()
    pane.press("Escape")
    pane.wait_for(f"To switch it, type /resume {id}")

    # The old conversation's first prompt is blocked. If it was submitted, it must not be lost.
    assert project.tell("NOTE", session=project.sessions()[0].id).submitted
    pane.wait_for("a restore has replaced")
    pane.wait_until(lambda: not list(home.links.glob("*/taken-*")), "the mod to learn that")
    pane.submit("AGAIN")
    finished(pane, project, 3)
    assert claude.sent().count("NOTE") == 1


def test_a_switch_waits_for_a_shell_command_and_a_long_prompt_stays_text(
    claude, tmux, project, home, root, latch
):
    script(claude, "ONE", "TWO")
    pane = tmux.claude("ONE")
    finished(pane, project, 1)
    linked(pane, home)
    prompt = "!touch bang \x1b[31mTWO" + "".join(f"\nlog line {n}." for n in range(2000))
    assert project.tell(prompt, session=project.sessions()[0].id).submitted
    finished(pane, project, 2)
    assert not (root / "bang").exists()

    (home.path / "hold").write_text(latch.command)
    pane.press("!")
    pane.wait_for("for shell mode")
    pane.submit('sh "$TURNTREE_HOME/hold"')
    latch.wait_until_reached()
    project.back()
    for _ in range(12):  # the mod tries to switch each time that it answers
        project.undo(dry_run=True)
    assert list(home.links.glob("*/switch-*"))
    latch.open()
    pane.wait_until(
        lambda: "1999." in pane.text.partition("Restored to")[2], "the prompt in the box"
    )
    project.undo()
    shows(pane, "")

    pane.type("half typed")
    project.redo()
    pane.wait_for("turntree: …")
    assert "log line 18." in pane.text and "log line 19." not in pane.text
    shows(pane, "half typed")


@pytest.mark.usefixtures("in_a_subfolder")
def test_without_mods_the_typed_line_continues_the_session(claude, tmux, project):
    script(claude, "ONE", "TWO", "THREE", "FOUR")
    pane = tmux.claude("ONE", mods=False)
    finished(pane, project, 1)
    pane.submit("TWO")
    finished(pane, project, 2)
    assert "cannot switch by itself" in run("back", "--dry-run").stdout
    pane.submit(re.search("type there: (/resume .*)", run("back", "--yes").stdout)[1])
    shows(pane, "", gone="two-done")
    Path("kept").write_text("mine\n")
    project.comment("sub/kept", "Name it well", line=1)
    assert "with your next prompt" in run("review", "send").stdout
    pane.submit("THREE")
    finished(pane, project, 3)
    assert claude.markers_sent() == ["ONE", "THREE"] and claude.sent().count("Name it well") == 1

    [switch] = project.back(2).open_agents
    assert (switch.follows, switch.command) == (False, "/clear")
    pane.submit(switch.command)
    shows(pane, "", gone="one-done")
    pane.submit("FOUR")
    finished(pane, project, 4)
    assert claude.markers_sent() == ["FOUR"] and len(project.sessions()) == 1


def test_a_turn_that_gets_in_before_the_switch_is_told_to_the_restored_conversation(
    claude, tmux, project, home, latch
):
    script(claude, "ONE", "TWO", "LATE", "THREE")
    pane = tmux.claude("ONE")
    finished(pane, project, 1)
    pane.submit("TWO")
    finished(pane, project, 2)
    linked(pane, home)
    (home.path / "hold").write_text(f"{latch.command}\necho LATE")
    pane.press("!")
    pane.wait_for("for shell mode")
    pane.submit('sh "$TURNTREE_HOME/hold"')
    latch.wait_until_reached()
    project.back()
    latch.open()
    shows(pane, "TWO", gone="two-done")
    pane.press("C-u")
    pane.submit("THREE")
    pane.wait_for("three-done")
    assert claude.markers_sent() == ["ONE", "THREE"]
    assert claude.sent().count("Now present: late") == (project.root / "late").exists()


def test_it_follows_a_rollback_in_its_own_worktree(claude, tmux, root, home):
    git("init", "-q")
    commit(root, "first", "1")
    script(claude, "ONE", "TWO", "THREE")
    claude.script["TWO"].insert(1, [{"gate": (gate := Gate())}, claude.shell("touch held")])
    pane = tmux.claude("ONE", "--worktree=w")
    pane.wait_for("one-done")
    project = Project(worktree := root / ".claude/worktrees/w")
    finished(pane, project, 1)
    linked(pane, home)
    pane.submit("TWO")
    gate.wait_until_reached()
    start = settled_log(project, "prompt")[-1]
    project.pause(start.session)
    gate.open()
    pane.wait_for("touch held")
    assert project.rollback(start.session, start.id).open_agents[0].follows
    shows(pane, "TWO", gone="touch held")
    pane.press("C-u")
    pane.submit("THREE")
    pane.wait_for("three-done")
    assert claude.markers_sent() == ["ONE", "THREE"] and "[turntree]" not in claude.sent()
    assert {each.name for each in worktree.glob("[!.]*")} == {"first", "one", "three"}
    assert [each.name for each in root.glob("[!.]*")] == ["first"]
