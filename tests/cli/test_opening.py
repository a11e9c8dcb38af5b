"""`open` and our session ids, with a stand-in that prints its folder and its arguments."""

import shutil
from pathlib import Path

import pytest

from support.agent_process import AgentProcess
from support.past import ClaudePast
from support.recording import run, run_json, settled_log
from support.terminal import Terminal
from turntree.core.db.reader import Reader
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.opening import StoredLaunch


@pytest.fixture(autouse=True)
def printing_agent(sandbox):
    for name in ("claude", "codex"):
        program = sandbox / "bin" / name
        program.write_text('#!/bin/sh\npwd -P\nprintf "%s\\n" "$@"\n')
        program.chmod(0o755)


def started(*arguments, **options):
    """The agent's folder, and the conversation that it was told to resume."""
    folder, *words = run(*arguments, **options).stdout.splitlines()
    return Path(folder), words[words.index("--resume") + 1]


def test_an_imported_session_opens_by_any_of_its_ids_until_its_folder_is_gone(
    root, project, sandbox
):
    assert "No agent has had a session" in run("open", status=1).stderr
    (root / "sub").mkdir()
    native = "0b7e2f10-5c1d-4e7a-9f00-123456789abc"
    ClaudePast(root / "sub", native).turn("hello").save()
    run("checkpoint")
    run("import")
    [session] = [each for each in project.sessions() if each.agent == "claude"]
    assert started("open") == (root / "sub", native)
    assert started("open", native[:8], cwd=sandbox) == (root / "sub", native)
    assert started("claude", "-r", session.id[:5], cwd=sandbox) == (root / "sub", native)
    assert started("claude", "--resume", "my-name") == (root, "my-name")
    assert "is Claude Code's" in run("codex", "resume", session.id[:8], status=1).stderr

    (root / "sub").rmdir()
    run("end", session.id)
    folder, copy = started("open")
    assert (folder, started("open")) == (root, (root, copy)) and copy != native
    shutil.rmtree(root)
    assert "is gone" in run("open", session.id, cwd=sandbox, status=1).stderr


def test_a_failed_session_opens_and_then_stands_for_the_one_that_went_on(root, home, project):
    with AgentProcess(root, name="claude") as killed:
        killed.begin("Write a")
        killed.write("a", "text\n")
        killed.finish()
        [session] = project.sessions()
        assert f"`turntree open {session.id[:8]}`" in run("resume", session.id, status=1).stderr
        killed.begin("Write b")
    assert project.session(session.id).state == "failed"
    _, native = started("open", session.id)
    with ScriptedAgent(root, home, resume=native, name="claude") as agent, agent.turn("Go on"):
        agent.write("b", "text\n")
        assert "already open" in run("open", session.id, status=1).stderr
    assert "went on as" in run("open", session.id).stderr


def test_an_agent_between_two_conversations_still_has_its_session(root, project):
    with AgentProcess(root, name="claude") as agent:
        agent.begin("Write a")
        agent.write("a", "text\n")
        agent.finish()
        project.restore(settled_log(project)[1].id)
        agent.hook("SessionEnd", reason="resume")
        assert not project.open_agents()
        assert f"(process {agent.process.pid}" in run("open", status=1).stderr
    assert started("open")[0] == root


def test_a_session_stands_for_its_checkpoints(root, home, project, sandbox):
    with ScriptedAgent(root, home) as agent:
        for name in "ab":
            with agent.turn(f"Write {name}"):
                agent.write(name, "text\n")
    log, [session] = settled_log(project), project.sessions()
    name, last = session.id[:8], log[-1].id
    (root / "mine").write_text("mine\n")
    assert run_json("show", name, cwd=sandbox)["id"] == project.load(agent.id).id == last
    assert run_json("diff", name)["added"] == ["a", "b"]
    assert [each["id"] for each in run_json("log", name)] == [each.id for each in log]
    assert run_json("pin", name)["id"] == session.id
    assert f"a checkpoint, of session {name}" in run("open", last[:8], status=1).stderr
    assert "not a session" in run("claude", "--resume", last[:8], status=1).stderr
    assert f"{name} Write a" in run("search", "Write b").stdout
    assert {(hit["session"], hit["title"]) for hit in run_json("search", "Write")} == {
        (session.id, "Write a")
    }
    run("revert", name, "--yes")
    assert [path.name for path in root.iterdir()] == ["mine"]
    run("restore", name, "--yes")
    assert sorted(path.name for path in root.iterdir()) == ["a", "b"]

    assert Reader(home.database).all(StoredLaunch)
    run("pin", name, "--remove")
    run("delete", name, "--yes")
    assert not Reader(home.database).all(StoredLaunch)


def test_resume_on_an_idle_session_points_to_open_and_asks_at_a_terminal(root, home, project):
    home.create()
    home.config.write_text("[limits]\nruns_per_project = 0\n")
    ClaudePast(root).turn("hello").save()
    run("import")
    [session] = project.sessions()
    with Terminal(["turntree", "resume", session.id], size=(200, 24)) as terminal:
        terminal.wait_for("Start the run?")
        assert f"use `turntree open {session.id[:8]}`" in terminal.text
        terminal.send("n\r")
        terminal.wait_for("Nothing was changed")
    assert project.session(session.id).turns == session.turns
    assert "starts an unattended run" in run("resume", session.id).stderr
    assert project.session(session.id).turns == session.turns + 1
    assert "queued, in a run that turntree started" in run("open", status=1).stderr
