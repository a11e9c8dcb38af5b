"""Pausing, rolling back and stopping the real Claude Code, driven or the user's own."""

from contextlib import nullcontext

import pytest

from support.recording import kill_daemon, run, run_json, settled_log
from support.runs import (
    agent_above,
    configure,
    held_hook,
    is_alive,
    own_agent,
    process_in,
    runs_of,
    state_becomes,
)
from support.scripted_model import Gate
from support.waiting import wait_for
from turntree.core.api import RunError, runs

slow = pytest.mark.slow
METHODS = ["cli", pytest.param("api", marks=slow)]


def pause_after_the_first_step(project, latch):
    """Returns the session, and the agent's process."""
    agent = agent_above(latch.wait_until_reached())
    project.settle()
    session = project.sessions()[0].id
    assert runs.pause(project, session, "to look", wait=0) is False
    latch.open()
    wait_for(lambda: any(c.label == "Paused: to look" for c in project.log()), "the checkpoint")
    return session, agent


@pytest.mark.parametrize("method", METHODS)
def test_a_pause_holds_the_agent_and_resume_lets_it_finish(
    claude, project, root, latch, two_steps, method
):
    gate = Gate()  # or the run could be over before `resume` reads its state
    claude.script["work"][-1].insert(0, {"gate": gate})
    project.start("work", allow=["Bash"], method=method)
    session, agent = pause_after_the_first_step(project, latch)

    assert held_hook(agent, 0.5) and len(claude.requests) == 1
    assert project.diff(project.log()[0].id, "@").added == ("a",)
    assert run_json("resume", session)["state"] == "running"
    gate.open()
    assert project.wait(session).text == "Finished."
    assert (root / "b").exists()


def test_the_users_own_agent_is_held_past_the_hooks_deadline_and_takes_an_edit(
    claude, project, root, home, latch, two_steps
):
    home.create()
    home.config.write_text("[recording]\nhook_deadline_seconds = 4\n")
    project.subscribe().close()  # a busy machine may take longer than that to start the daemon
    with own_agent(claude, "work") as process:
        session, agent = pause_after_the_first_step(project, latch)
        assert held_hook(agent, 5) and len(claude.requests) == 1
        run("resume", session, "--prompt", "Use tabs instead")
        assert process.wait(60) == 0
    assert "Use tabs instead" in claude.sent()
    assert not any(c.gap or c.inexact for c in settled_log(project))
    assert [(r.state, r.prompt) for r in runs_of(project, session)] == [
        ("done", "Use tabs instead")
    ]


@slow
def test_an_edit_refuses_the_call_that_was_about_to_run(claude, project, root):
    gate = Gate()
    claude.script = {"work": [[{"gate": gate}, claude.shell("touch stale")]]}
    session = project.start("work", allow=["Bash"]).id
    gate.wait_until_reached()
    assert project.pause(session).state == "paused"
    project.resume(session, prompt="Leave it alone")
    gate.open()
    project.wait(session)
    assert not (root / "stale").exists()
    assert "Leave it alone" in claude.sent()


@pytest.mark.parametrize("method", METHODS)
def test_an_edit_refuses_a_call_that_waits_for_permission(claude, project, root, method):
    claude.script = {"work": [[claude.shell("touch stale")]]}
    session = project.start("work", method=method).id
    wait_for(lambda: project.session(session).waiting, "the request")
    project.pause(session)
    assert project.resume(session, prompt="Leave it").waiting is None
    project.wait(session, on_permission=lambda request: True)
    assert not (root / "stale").exists() and "Leave it" in claude.sent()


@slow
def test_an_edit_reaches_an_agent_that_calls_no_more_tools(claude, project):
    gate = Gate()
    claude.script = {
        "work": [[{"gate": gate}, {"text": "Hello."}]],
        "In French": [[{"text": "Salut."}]],
    }
    session = project.start("work").id
    gate.wait_until_reached()
    project.pause(session)
    project.resume(session, prompt="In French")
    gate.open()
    assert project.wait(session).text == "Salut."


@slow
def test_a_turn_that_ends_while_paused_leaves_no_work_pending(claude, project):
    gate = Gate()
    claude.script = {"work": [[{"gate": gate}, {"text": "Done."}]], "next": [[{"gate": gate}]]}
    session = project.start("work").id
    gate.wait_until_reached()
    project.pause(session)
    gate.open()
    assert project.wait(session).text == "Done."
    assert project.session(session).state == "paused"
    assert project.resume(session).state == "idle"
    assert len(runs_of(project, session)) == 1


@slow
def test_a_pause_holds_subagents_too(claude, project, root, latch):
    delegate = {"tool": "Agent", "input": {"description": "d", "prompt": "errand"}}
    claude.script = {
        "work": [[delegate]],
        "errand": [[claude.shell(latch.command)], [claude.shell("touch late")]],
    }
    project.start("work", allow=["Bash"])
    session, agent = pause_after_the_first_step(project, latch)
    assert held_hook(agent, 0.5) and not (root / "late").exists()
    project.resume(session)
    project.wait(session)
    assert (root / "late").exists()


def test_rollback_stops_the_agent_and_takes_files_and_conversation_back(
    claude, project, root, latch, two_steps
):
    claude.script |= {"begin": [], "instead": []}
    session = project.send("begin").session_id
    target = settled_log(project, "turn")[-1]
    project.start("work", session=session, allow=["Bash"])
    _, agent = pause_after_the_first_step(project, latch)

    assert "will be stopped" in run("rollback", session, target.id, "--dry-run").stdout
    assert is_alive(agent)
    done = run_json("rollback", session, target.id, "--yes")

    assert (done["id"], done["state"]) == (session, "idle")
    assert not is_alive(agent) and not list(root.iterdir())
    project.send("instead", session=session)
    assert claude.markers_sent("begin", "until [ -e", "instead") == ["begin", "instead"]
    assert [r.state for r in runs_of(project, session)] == ["done", "cancelled", "done"]
    superseded = next(c for c in project.log() if c.label.startswith("Paused"))
    assert superseded.branch != project.current().branch
    assert "work" in [message.text for message in project.messages(superseded.id)]


@slow
def test_rollback_ends_the_turn_of_the_users_own_agent(claude, project, root, latch, two_steps):
    with own_agent(claude, "work") as process:
        session, _ = pause_after_the_first_step(project, latch)
        project.rollback(session, settled_log(project, "prompt")[0].id)
        process.wait(60)
    assert not list(root.iterdir()) and len(claude.requests) == 1
    project.send("afresh", session=session)
    assert claude.markers_sent("until [ -e", "afresh") == ["afresh"]


@slow
def test_a_restore_during_a_run_is_refused_unless_it_pauses_first(claude, project, root):
    gate = Gate()
    claude.script = {"work": [[claude.shell("touch a")], [{"gate": gate}, claude.shell("touch b")]]}
    session = project.start("work", allow=["Bash"]).id
    gate.wait_until_reached()
    target = settled_log(project, "prompt")[0].id

    assert run_json("restore", target, "--dry-run")["pausable"] == [session]
    assert "--pause" in run("restore", target, "--yes", status=1).stderr
    run("restore", target, "--files", "--yes", "--pause")
    assert project.session(session).state == "paused" and not list(root.iterdir())
    run("restore", target, "--yes")
    assert project.session(session).state == "idle"


@slow
@pytest.mark.parametrize("driven", [True, False])
def test_a_pause_that_nears_the_hooks_limit_ends_the_turn(
    claude, project, root, home, latch, two_steps, driven
):
    configure(home, hold_seconds=2)
    with nullcontext() if driven else own_agent(claude, "work"):
        if driven:
            project.start("work", allow=["Bash"])
        session, agent = pause_after_the_first_step(project, latch)
        wait_for(lambda: not is_alive(agent), "the turn to end")
    wait_for(lambda: runs_of(project, session)[0].ended_at)
    assert project.session(session).state == "paused" and not (root / "b").exists()
    claude.script = {"cut short": [[{"text": "Carrying on."}]]}
    project.resume(session)
    assert project.wait(session).text == "Carrying on."
    assert "until [ -e" in claude.sent()
    first, second = runs_of(project, session)
    assert (first.state, second.task) == ("cancelled", first.task)


@slow
def test_a_held_agent_goes_on_if_the_daemon_dies(claude, project, root, home, latch, two_steps):
    with own_agent(claude, "work") as process:
        session, _ = pause_after_the_first_step(project, latch)
        kill_daemon(home)
        assert process.wait(60) == 0
    assert (root / "b").exists()
    assert settled_log(project, "turn")
    assert project.session(session).state == "idle"


@pytest.mark.parametrize(
    ("command", "state", "method"),
    [
        ("cancel", "idle", "cli"),
        pytest.param("cancel", "idle", "api", marks=slow),
        pytest.param("end", "ended", "cli", marks=slow),
    ],
)
def test_stopping_leaves_no_process_behind(claude, project, sandbox, latch, command, state, method):
    escape = (
        f"(setsid env -i sh -c 'echo $$ > {sandbox}/escaped; exec sleep 600' >/dev/null 2>&1 &)"
    )
    claude.script = {"work": [[claude.shell(f"echo 1 > a; {escape}; {latch.command}")]]}
    session = project.start("work", allow=["Bash"], method=method).id
    shell, escaped = latch.wait_until_reached(), process_in(sandbox / "escaped")
    agent = agent_above(shell)

    assert run_json(command, session)["state"] == state

    assert not any(map(is_alive, (shell, escaped, agent)))
    assert project.diff(project.log()[0].id, "@").added == ("a",)
    with pytest.raises(RunError, match="cancelled"):
        project.wait(session)


@slow
def test_a_server_outlives_its_turn_until_the_session_ends(claude, project, sandbox):
    serve = f"(setsid sh -c 'echo $$ > {sandbox}/server; exec sleep 600' >/dev/null 2>&1 &)"
    claude.script = {"work": [[claude.shell(serve)]]}
    session = project.send("work", allow=["Bash"]).session_id
    server = process_in(sandbox / "server")
    assert is_alive(server)
    project.end(session)
    assert not is_alive(server)


@slow
def test_cancel_ends_the_turn_and_the_tools_of_the_users_own_agent(
    claude, project, root, latch, two_steps
):
    with own_agent(claude, "work") as process:
        shell = latch.wait_until_reached()
        project.settle()
        session = project.sessions()[0].id
        assert project.cancel(session).state == "idle"
        assert not is_alive(shell)
        process.wait(60)
    assert not (root / "b").exists()
    assert [r.state for r in runs_of(project, session)] == ["cancelled"]
    state_becomes(project, session, "idle")
