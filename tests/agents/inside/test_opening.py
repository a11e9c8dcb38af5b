"""`open`, launch flags and `--continue`, on the real Claude Code's screen."""

import json
import shutil
from pathlib import Path

import psutil
import pytest

from support.agent_screen import skip_claudes_first_start
from support.recording import run, run_json, settled_log
from turntree.core.api import Project
from turntree.core.model.home import Home
from turntree.core.model.records import Kind
from turntree.core.protocol.client import stop_daemon

SECRET = "sk-live-4f9a1c77e0b2"


@pytest.fixture
def model(claude):
    for marker in ("ONE", "TWO", "THREE", "FOUR"):
        claude.script[marker] = [[{"text": f"reply-{marker.lower()}"}]]
    return claude


def finish_turn(pane, project, marker):
    pane.wait_for(f"reply-{marker.lower()}")
    pane.wait_until(lambda: all(s.state != "running" for s in project.sessions()), "the turn's end")


def leave(pane, project):
    pane.submit("/exit")
    pane.wait_until(lambda: pane.show("#{pane_dead}") == "1", "the agent to exit")
    pane.wait_until(lambda: not project.open_agents(), "the session to close")


def test_open_from_anywhere_with_the_launchs_flags_and_no_secret(
    model, root, home, project, tmux, sandbox
):
    model.script["TWO"].insert(0, [model.shell("echo allowed > two.txt")])
    model.script["THREE"].insert(0, [model.shell("touch three.txt")])
    settings = json.dumps({"env": {"API_TOKEN": SECRET}})
    first = tmux.claude("ONE", "--model", "claude-haiku-4-5", "--settings", settings)
    finish_turn(first, project, "ONE")
    [session] = project.sessions()
    name = session.id[:8]
    refusal = run("open", name, status=1).stderr
    assert "already open" in refusal and f"tmux pane {first.id}" in refusal
    second = tmux.start("turntree", "open")
    second.wait_until(lambda: second.show("#{pane_dead}") == "1", "`open` to return")
    assert "already open" in tmux("capture-pane", "-pJS", "-", "-t", second.id)
    leave(first, project)

    shutil.rmtree(Path.home() / ".claude" / "projects")
    (root / "mine.txt").write_text("since\n")
    opened = tmux.start("turntree", "open", name, "--", "TWO", cwd=sandbox)
    finish_turn(opened, project, "TWO")
    agent = psutil.Process(opened.pid)
    assert agent.cwd() == str(root) and "claude-haiku-4-5" in agent.cmdline()
    assert model.markers_sent() == ["ONE", "TWO"] and "Not kept" not in model.sent()
    assert {path.name for path in root.iterdir()} == {"mine.txt", "two.txt"}
    assert [(each.id, each.turns) for each in project.sessions()] == [(session.id, 2)]
    leave(opened, project)
    said = tmux("capture-pane", "-pJS", "-", "-t", opened.id)
    assert "--allowedTools=Bash --model claude-haiku-4-5." in said
    assert "Not kept from the last launch: --settings." in said and "1 file changed" in said
    stored = [path for path in home.path.rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET.encode() in path.read_bytes()]

    assert "Denied" in run("send", "THREE", "--session", name).stderr
    assert not (root / "three.txt").exists()


def test_continue_means_the_restored_conversation_after_the_stale_agent_quits(
    model, root, project, tmux
):
    run("setup", "--yes")
    stale = tmux.claude("ONE", "--model=claude-haiku-4-5", command=("claude",), mods=False)
    finish_turn(stale, project, "ONE")
    stale.submit("TWO")
    finish_turn(stale, project, "TWO")
    [old] = Path.home().glob(".claude/projects/*/*.jsonl")
    resume = project.restore(settled_log(project, Kind.TURN)[0].id).resume
    flags = ("--permission-mode", "default", "--allowedTools=Bash", "--model", "claude-haiku-4-5")
    assert resume[:-1] == ("turntree", "claude", *flags, "--resume")
    assert "from before a restore" in run("open", status=1).stderr
    leave(stale, project)
    restored = old.with_stem(resume[-1])
    stale.wait_until(lambda: restored.stat().st_mtime >= old.stat().st_mtime, "the newer file")

    plain = tmux.start("claude", "--continue", "THREE")
    finish_turn(plain, project, "THREE")
    assert model.markers_sent() == ["ONE", "THREE"]
    leave(plain, project)

    old.touch()
    model.run("FOUR", "-c")
    assert model.markers_sent() == ["ONE", "THREE", "FOUR"]
    project.restore(settled_log(project, Kind.PROMPT)[0].id)
    assert "a new conversation" in model.run("TWO", "--continue").stderr
    assert model.markers_sent() == ["TWO"]


def test_a_pulled_session_opens_with_no_permission_from_the_other_machine(
    model, project, tmux, sandbox, monkeypatch
):
    first = tmux.claude("ONE", "--permission-mode=acceptEdits", "--allowedTools=Bash(make:*)")
    finish_turn(first, project, "ONE")
    leave(first, project)
    [session] = project.sessions()
    run("export", session.id, "--to", sandbox / "one.bundle", "--yes")

    there, other = sandbox / "there", Home(sandbox / "other")
    there.mkdir()
    monkeypatch.chdir(there)
    monkeypatch.setenv("TURNTREE_HOME", str(other.path))
    skip_claudes_first_start()
    try:
        run("import", sandbox / "one.bundle")
        assert run_json("restore", session.id, "--yes")["resume"][2:-1] == ["--resume"]
        opened = tmux.start(f"TURNTREE_HOME={other.path}", "turntree", "open", "--", "TWO")
        opened.wait_for("reply-two")
        assert model.markers_sent() == ["ONE", "TWO"] and "accept edits" not in opened.text
        assert not [word for word in psutil.Process(opened.pid).cmdline() if "make:" in word]
        leave(opened, Project())
    finally:
        stop_daemon(other)
