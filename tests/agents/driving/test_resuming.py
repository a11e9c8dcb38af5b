"""Crashes, the queue, and carrying a task on, with the real Claude Code."""

import subprocess

import pytest

from support.recording import kill_daemon, run, run_json, settled_log
from support.runs import agent_above, configure, is_alive, runs_of, state_becomes
from support.waiting import wait_for
from turntree.core.api import RunError
from turntree.core.protocol.client import stop_daemon

slow = pytest.mark.slow


@pytest.fixture
def midway(claude, project, latch):
    """A run that has made `a` and `partial`, and is within a command."""
    claude.script["the task"] = [
        [claude.shell("echo 1 > a")],
        [claude.shell(f"echo 2 > partial; {latch.command}")],
    ]
    session = project.start("the task", allow=["Bash"]).id
    shell = latch.wait_until_reached()
    claude.script.clear()
    return session, shell


@pytest.mark.parametrize(
    ("victim", "cause"),
    [
        ("daemon", "The daemon was killed"),
        pytest.param("agent", "killed by signal 9", marks=slow),
        pytest.param("stop", "The daemon was stopped", marks=slow),
    ],
)
def test_after_a_crash_the_orphans_are_gone_and_the_task_goes_on(
    claude, project, root, home, midway, victim, cause
):
    session, shell = midway
    agent = agent_above(shell)
    {"daemon": kill_daemon, "stop": stop_daemon, "agent": lambda _: agent.kill()}[victim](home)
    if victim == "agent":
        wait_for(lambda: project.session(session).error)

    listing = run("sessions").stdout
    assert cause in listing and f"turntree resume {session[:8]}" in listing
    assert not is_alive(shell) and not is_alive(agent)
    assert project.diff(project.log()[0].id, "@").added == ("a", "partial")

    claude.script = {"cut short": [[claude.shell("touch finished")]]}
    successor = run_json("resume", session)
    project.wait(successor["id"])
    assert (successor["forked_from"], project.session(session).state) == (session, "failed")
    assert (root / "finished").exists(), "the tools allowed for the task stay allowed"
    assert "echo 1 > a" in claude.sent()
    [failed], [resumed] = runs_of(project, session), runs_of(project, successor["id"])
    assert (failed.state, resumed.state, resumed.task) == ("failed", "done", failed.task)
    assert "turntree resume" not in run("sessions").stdout


@slow
def test_fresh_gets_the_resumption_prompt_and_from_start_the_request_alone(claude, project, midway):
    session, _ = midway
    project.cancel(session)
    project.resume(session, fresh=True)
    project.wait(session)
    assert "tool_use" not in claude.sent()
    project.resume(session, from_start=True)
    project.wait(session)
    assert "partial" not in claude.sent()

    first, fresh, again = runs_of(project, session)
    assert "the task" in fresh.prompt and "partial" in fresh.prompt
    assert again.prompt == "the task"
    assert first.task == fresh.task == again.task


@slow
def test_resuming_at_a_checkpoint_restores_it_first(claude, project, root, midway):
    session, _ = midway
    project.cancel(session)
    step = settled_log(project, "step")[0].id
    assert "no terminal" in run("resume", session, "--at", step, status=1).stderr
    assert (root / "partial").exists()
    run("resume", session, "--at", step, "--yes")
    project.wait(session)
    assert [path.name for path in root.iterdir()] == ["a"]
    assert claude.markers_sent("echo 1 > a", "partial") == ["echo 1 > a"]


@slow
def test_a_queued_message_starts_when_a_slot_frees(claude, project, home, latch, two_steps):
    configure(home, runs_per_project=1)
    first = project.start("work", allow=["Bash"])
    second, third = project.start("second"), project.start("third")
    assert [s.state for s in (first, second, third)] == ["running", "queued", "queued"]
    latch.open()
    project.wait(third.id)
    ran = [runs_of(project, each.id)[0] for each in (first, second, third)]
    assert ran[0].ended_at <= ran[1].started_at and ran[1].ended_at <= ran[2].started_at


def test_the_queue_outlives_the_daemon_but_the_environment_does_not(
    claude, project, root, home, monkeypatch
):
    claude.script = {"work": [[claude.shell("printenv COLOUR > colour")]]}
    configure(home, runs_per_operator=0)
    monkeypatch.setenv("COLOUR", "first-shade-of-red")
    session = project.start("work", allow=["Bash"]).id
    kill_daemon(home)
    # Closing the database's files in this process would drop its reader's locks.
    stored = subprocess.check_output(
        ["tar", "-cf", "-", "-C", home.path, "."], stderr=subprocess.DEVNULL
    )
    assert b"work" in stored and b"first-shade-of-red" not in stored

    configure(home)
    [queued] = run_json("sessions")
    assert queued["state"] == "queued" and "a client" in queued["waiting"]
    monkeypatch.setenv("COLOUR", "blue")
    project.resume(session)
    project.wait(session)
    assert (root / "colour").read_text() == "blue\n"


def test_a_queued_message_can_be_discarded_or_time_out(claude, project, home):
    configure(home, runs_per_project=0)
    session = project.start("never").id
    assert "limits.runs_per_project is 0" in project.session(session).waiting
    assert "runs_per_session" in run("send", "more", "--session", session, status=1).stderr
    assert project.cancel(session).waiting is None
    with pytest.raises(RunError, match="timed out") as caught:
        project.ask("nor this", session=session, timeout=0.1)
    assert "never left the queue" in caught.value.hint
    state_becomes(project, session, "idle")
    assert [(r.state, r.started_at) for r in runs_of(project, session)] == [("cancelled", None)] * 2
    assert not claude.requests


@slow
def test_a_waiting_client_is_told_that_the_daemon_died(project, home, midway):
    session, shell = midway
    with pytest.raises(RunError, match="The daemon was killed"):
        project.wait(session, on_output=lambda piece: piece.kind == "prompt" and kill_daemon(home))
    assert not is_alive(shell)


@slow
def test_a_checkpoint_is_handed_over_to_another_agent(codex, project, root, midway):
    session, _ = midway
    project.cancel(session)
    step = settled_log(project, "step")[0]
    codex.approve_hooks()
    codex.script = {"the task": [[codex.shell("echo 3 > finished")]]}

    handed = run_json("resume", session, "--agent", "codex", "--at", step.id, "--yes")
    project.wait(handed["id"])

    assert (handed["agent"], handed["forked_from"]) == ("codex", session)
    assert sorted(path.name for path in root.iterdir()) == ["a", "finished"]
    assert codex.markers_sent("echo 1 > a", "echo 2 > partial") == ["echo 1 > a"]
    assert runs_of(project, handed["id"])[0].task == runs_of(project, session)[0].task
    assert project.log(handed["id"])[0].parent == step.id


@slow
@pytest.mark.parametrize("method", ["cli", "api"])
def test_a_run_in_a_fork_is_kept_out_of_the_original(claude, project, root, sandbox, method):
    claude.script = {"stray": [[claude.write(root / "strayed", "x")]]}
    project.send("hello")
    fork = run_json("fork", "@", "--to", sandbox / "fork")
    project.send("stray", session=fork["session"], allow=["Write", "Edit"], method=method)
    assert "tool_result" in claude.sent() and not (root / "strayed").exists()
