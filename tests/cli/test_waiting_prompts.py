"""A prompt for an agent that is open waits, and goes once with the user's next prompt."""

import json
import os
import socket
import sqlite3
from contextlib import closing

import pytest

from support.recording import kill_daemon, run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.agents.registry import adapter
from turntree.core.api import NotFoundError, RefusedError, WaitingPrompt
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.recording import added_context
from turntree.core.model.records import Kind


def prompt(agent, text):
    """One turn. Returns what its hook told the model, and the user."""
    printed = json.loads(agent.begin(text) or "{}")
    agent.finish()
    told = printed.get("hookSpecificOutput", {}).get("additionalContext", "")
    return told, printed.get("systemMessage", "")


@pytest.fixture
def session(agent, project):
    with agent.turn("First"):
        agent.write("a", "1\n")
    return project.sessions()[0].id


def test_it_waits_through_a_restart_and_goes_once(agent, project, home, session):
    assert "goes with your next prompt" in run("send", "Use [b]tabs", "--session", session).stdout
    second = run("send", "caf\udce9", "-s", session, "--allow", "Bash", "--json")
    assert "--allow" in second.stderr
    assert project.waiting_prompts()[1].id == json.loads(second.stdout)["waiting"]
    with pytest.raises(RefusedError):  # it promises a run's response
        project.send("Now", session=session)
    kill_daemon(home)
    assert "2 prompts waiting" in run("status", "--line").stdout
    assert f"the agent in session {session[:8]}: Use [b]tabs" in run("status").stdout
    project.revert(settled_log(project, Kind.STEP)[0].id)

    assert "tabs" not in prompt(agent, "<task-notification>done")[0]
    project.undo()
    told, shown = prompt(agent, "Second")
    assert told.index("Revert") < told.index("Use [b]tabs") < told.index("caf\ufffd")
    assert shown == 'turntree: Sent with this prompt: "Use [b]tabs", and 1 more message'
    kill_daemon(home)
    assert prompt(agent, "Third") == ("", "")
    assert project.waiting_prompts() == []


def test_no_hook_waits_for_the_database(agent, project, home, session):
    project.tell("Only once", session=session)
    with closing(sqlite3.connect(home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert ["Only once" in prompt(agent, text)[0] for text in "AB"] == [True, False]
    assert project.waiting_prompts() == []


def test_it_can_be_discarded_and_is_refused_if_too_long(agent, project, session):
    project.tell("Never mind", session=session)
    run("cancel", session)
    agent.begin("Working")
    project.tell("x" * 7000, session=session)
    refusal = run("send", "é" * 500, "-s", session, status=1).stderr
    assert "bytes more than Scripted agent takes with a prompt, beside 1 waiting" in refusal
    assert "empty" in run("send", " ", "-s", session, status=1).stderr
    assert run_json("cancel", session, "--waiting")["state"] == "running"
    with pytest.raises(NotFoundError):
        project.discard(session)
    agent.finish()
    assert prompt(agent, "Next") == ("", "")


def test_it_waits_again_if_the_model_never_got_it(agent, project, home, session):
    project.tell("Mind the tests", session=session)
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": agent.id, "prompt": "Lost"}
    data = json.dumps(payload | {"cwd": str(agent.root)}).encode()
    with socket.socket(socket.AF_UNIX) as hook, pytest.MonkeyPatch.context() as patch:
        patch.chdir(home.path)
        hook.connect("daemon.sock")  # a hook that is killed before its answer
        hook.shutdown(socket.SHUT_RD)
        header = ("hook", "scripted", len(data), 1, 2**40, str(agent.root))
        hook.sendall(ascii(header).encode() + b"\n" + data)
        wait_for(lambda: project.session(session).state == "running", "the turn to begin")
    agent.finish()
    assert len(project.waiting_prompts()) == 1

    assert "Mind the tests" in agent.begin("Taken back")
    agent.hook("Interrupt")
    assert len(project.waiting_prompts()) == 1
    assert "Mind the tests" in agent.begin("Answered, then interrupted")
    agent.say("I will.")
    agent.hook("Interrupt")
    assert project.waiting_prompts() == []


def test_it_outlasts_the_agent_and_the_session(root, home, project):
    with ScriptedAgent(root, home) as first, ScriptedAgent(root, home) as other:
        prompt(first, "First")
        session = project.log()[-1].session
        project.tell("Later", session=session)
        assert prompt(other, "Another session") == ("", "")
    project.end(session)
    with ScriptedAgent(root, home, resume=first.id) as again:
        assert ["Later" in prompt(again, text)[0] for text in "AB"] == [True, False]


def test_a_dropped_prompt_that_no_hook_can_carry_holds_up_no_other(root, home, project):
    with ScriptedAgent(root, home, name="claude") as claude:
        prompt(claude, "First")
        session = settled_log(project)[-1].session
        long = WaitingPrompt(id="long", session=session, text="x" * 20_000, created_at="")
        with closing(sqlite3.connect(home.database)) as database, database:
            sql = "INSERT INTO waiting_prompts (id, session, text, created_at) VALUES (?, ?, ?, ?)"
            database.execute(sql, (long.id, session, long.text, long.created_at))
        project.tell("Use tabs", session=session)
        (answer := home.link_answer(os.getpid())).parent.mkdir(parents=True)
        answer.touch()
        told, _ = prompt(claude, "Second")
        assert "Use tabs" in told and long.text not in told
        order = json.loads(answer.with_name("prompt-long.json").read_text())
        assert order == {"conversation": claude.id, "text": long.text}
        prompt(claude, long.text)
        assert project.waiting_prompts() == [] and not list(answer.parent.glob("prompt-*"))


def test_a_long_notice_gives_way_to_the_prompts():
    claude, text = adapter("claude"), "x" * 7900
    assert added_context.spare_bytes(claude, [text]) >= 0
    waiting = WaitingPrompt(id="1", session="s", text=text, created_at="")
    told = added_context.for_model(claude, "é" * 5000, [waiting])
    assert 9990 < len(told.encode()) <= 10_000 and told.startswith("é") and told.endswith(text)
