"""Bad input to the commands that drive sessions, and the limits."""

import os
import subprocess

import pytest

from support.recording import run, run_json, settled_log
from support.runs import configure, is_alive, process_in, runs_of
from support.waiting import wait_for
from turntree.core.agents.claude import dialogue
from turntree.core.api import (
    AgentError,
    LimitExceededError,
    NotFoundError,
    RefusedError,
    TransitionError,
    runs,
)


def test_what_cannot_be_run_is_refused_and_leaves_no_session(project):
    for error, words, wishes in [
        (RefusedError, "prompt is empty", {"prompt": " \n"}),
        (RefusedError, "over 4,000,000", {"prompt": "x" * 4_000_001}),
        (RefusedError, "no method 'sdk'", {"method": "sdk"}),
        (RefusedError, "timeout", {"timeout": float("nan")}),
        (RefusedError, "timeout", {"timeout": 10**400}),
        (RefusedError, "`timeout` takes float or None, not '5'", {"timeout": "5"}),
        (RefusedError, "`prompt` takes str", {"prompt": b"hello"}),
        (RefusedError, "UTF-16", {"prompt": "h\0i\0"}),
        (RefusedError, "`allow` takes names of tools", {"allow": None}),
        (NotFoundError, "no session 'nope'", {"session": "nope"}),
        (NotFoundError, "no agent called", {"agent": "nobody"}),
        (AgentError, "not installed", {}),
        (AgentError, "no api method", {"agent": "codex", "method": "api"}),
    ]:
        with pytest.raises(error, match=words):
            project.send(**{"prompt": "hello", **wishes})
    assert "The prompt is empty" in run("send", "-", status=1).stderr
    assert "is empty" in run("send", "-", status=1, preexec_fn=lambda: os.close(0)).stderr
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert "over 4,000,000" in run("send", "-", status=1, stdin=endless.stdout).stderr
    assert project.sessions() == []


def test_without_the_sdk_the_api_method_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(dialogue, "find_spec", lambda name: None)
    with pytest.raises(AgentError) as caught:
        dialogue.sdk_python()
    assert "pip install 'turntree[api]'" in caught.value.hint


def test_a_program_that_fails_at_once_fails_the_session_with_its_words(project, sandbox):
    program = sandbox / "bin" / "claude"
    program.write_text("#!/bin/sh\necho not json\necho 'unknown option' >&2\nexit 3\n")
    program.chmod(0o755)
    said = run("send", "x" * 100_000, status=1).stderr
    assert "exited with status 3" in said and "unknown option" in said
    assert project.sessions()[0].state == "failed"
    closed = run("send", "x", status=1, preexec_fn=lambda: os.close(1))
    assert "exited with status 3" in closed.stderr


def test_an_illegal_transition_names_the_state_and_what_can_be_done(project, agent):
    with agent.turn("Hello"):
        agent.write("a", "a")
    session = settled_log(project)[0].session
    said = run("pause", session, status=1).stderr
    assert "is idle" in said and "send, resume, end" in said
    for refused in (project.cancel, lambda id: project.rollback(id, "@")):
        with pytest.raises(TransitionError, match="is idle"):
            refused(session)
    agent.begin("Again")
    with pytest.raises(TransitionError, match="is running"):
        project.resume(session)
    with pytest.raises(RefusedError, match="not waiting for a permission"):
        project.permit(session)
    assert project.session(session).state == "running"


def test_a_prompt_typed_into_a_paused_agent_is_recorded(project, agent):
    agent.begin("First")
    project.settle()
    session = run_json("pause")["id"]
    agent.finish()
    with agent.turn("Second"):
        agent.write("a", "a")
    assert not any(checkpoint.gap for checkpoint in settled_log(project))
    assert [each.state for each in runs_of(project, session)] == ["done", "done"]
    assert project.session(session).state == "idle"


def test_the_session_limit_binds_what_is_sent_and_not_what_is_recorded(
    claude, project, home, agent
):
    configure(home, runs_per_project=0, sessions_per_project=1)
    with agent.turn("Recorded"):
        first = project.start("one").id
    with pytest.raises(LimitExceededError) as caught:
        project.start("two")
    assert vars(caught.value).items() >= {"resource": "sessions_per_project", "current": 1}.items()
    assert project.end(first).state == "ended"
    assert project.start("two").state == "queued"


def test_a_shell_holds_a_pty_for_as_long_as_it_lasts(project, home):
    configure(home, ptys_per_session=1)
    session = project.checkpoint().checkpoint.session
    with runs.pty_slot(project, session):
        assert "ptys_per_session" in run("shell", "@", "-c", "true", status=1).stderr
    run("shell", "@", "-c", "true")


def test_at_the_checkpoint_limit_old_automatic_ones_are_thinned(project, root, home, agent):
    configure(home, checkpoints_per_session=8)
    for turn in range(4):
        with agent.turn(f"Turn {turn}"):
            agent.write("a", f"{turn}a")
            agent.write("a", f"{turn}b")
    session = settled_log(project)[-1].session
    wait_for(lambda: len(project.log(session)) <= 8, "thinning")
    assert project.diff("@").modified == ()


def test_at_the_checkpoint_limit_a_manual_one_is_refused(project, home):
    configure(home, checkpoints_per_session=1)
    project.checkpoint()
    for fields in ({}, {"state": 1}):
        with pytest.raises(LimitExceededError, match="checkpoints_per_session"):
            project.checkpoint(**fields)


def test_cancel_stops_a_watched_command(project, sandbox):
    detach = f"(setsid sh -c 'echo $$ > {sandbox}/detached; exec sleep 100' &)"
    script = f"{detach}; echo $$ > {sandbox}/pid; exec sleep 600"
    command = ["turntree", "watch", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as watcher:
        try:
            sleeper, detached = process_in(sandbox / "pid"), process_in(sandbox / "detached")
            session = project.sessions()[0].id
            assert "cannot be held" in run("pause", session, status=1).stderr
            assert project.cancel(session).state == "idle"
            assert not is_alive(sleeper) and not is_alive(detached)
            watcher.wait(60)
        finally:
            watcher.terminate()
    assert [each.state for each in runs_of(project, session)] == ["cancelled"]


def test_prose_that_starts_with_a_dash_is_a_prompt(claude, project, home):
    configure(home, runs_per_project=0)
    for prompt in ("- one\n- two", "-s is broken"):
        session = run_json("send", prompt, "--allow=Bash(npm test)", "--detach")["session_id"]
        assert runs_of(project, session)[0].prompt == prompt
    assert "No such option" in run("send", "--detatch", "hello", status=2).stderr


def test_new_terms_for_pending_work_are_refused_and_not_ignored(claude, project, home):
    configure(home, runs_per_project=0)
    session = project.start("one", allow="Edit").id
    for wishes in ({"allow": ["Edit", "Bash"]}, {"method": "api"}):
        with pytest.raises(RefusedError, match="cannot change"):
            project.resume(session, **wishes)
    assert project.session(session).state == "queued"
    assert project.resume(session, allow=["Edit"], method="cli").state != "queued"


def test_watch_says_why_a_script_cannot_be_run(project, root):
    for content, mode, name, cause in [
        ("#!/bin/sh\n", 0o644, "./s", "chmod +x ./s"),
        ("#!/bin/sh\n", 0o755, "s", "turntree watch -- ./s"),
        ("#!/bin/sh\r\n", 0o755, "./s", "CRLF"),
        ("true\n", 0o755, "./s", "no #! line"),
    ]:
        (root / "s").write_text(content)
        (root / "s").chmod(mode)
        assert cause in run("watch", name, status=1).stderr
    session = project.sessions()[0].id
    assert f"watch --session {session[:8]}" in run("resume", session, status=1).stderr
    assert "no session ''" in run("summary", "", status=1).stderr
