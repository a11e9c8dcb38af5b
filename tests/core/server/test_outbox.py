import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.context_server import Caller, free_port, serving_here
from support.gates import empty_gate
from support.recording import kill_daemon, run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.api.context import session_context
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.context.requests import StoreContexts
from turntree.core.features.sharing.context_client import ContextClient, ServerError, redacted
from turntree.core.model.config import Server, load_config
from turntree.core.model.context import RunContext
from turntree.core.model.errors import ConfigError, NotFoundError
from turntree.core.model.home import Home
from turntree.core.protocol.client import stop_daemon
from turntree.core.text import clip

KEY = "sk-ant-" + "api03-Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0"


def point_at(home, port, token):
    home.create()
    home.config.write_text(f'[server]\nurl = "http://127.0.0.1:{port}/"\ntoken = "{token}"\n')


def unsent(project):
    access(project).call(StoreContexts())
    return access(project).reader.rows("SELECT error FROM outbox")


def test_what_a_server_that_was_down_missed_is_sent_later(database, token, project, home, agent):
    team = Caller(free_port(), token)
    point_at(home, team.port, token)
    with serving_here(database, team.port):
        agent.begin(f"Deploy with {KEY}")
        agent.bash(f"echo {KEY} > key.txt")
        session = settled_log(project)[-1].session
        wait_for(lambda: team.get(session)["summary"]["filesModified"] == ["key.txt"])
    agent.write("during.txt", "the outage")
    agent.finish()
    with agent.turn("A second run"):
        agent.read("during.txt")
    wait_for(lambda: [bool(error) for (error,) in unsent(project)] == [True, True])
    assert "cannot be reached" in session_context(project, session).warnings[0]
    assert project.session(session).state == "idle"
    kill_daemon(home)

    with serving_here(database, team.port):
        wait_for(project.settle)
        wait_for(lambda: not unsent(project))
        stored = team.request("GET", f"/api/deployments/{session}/runs")[1]
        remote = team.get(session)

    assert [each["status"] for each in stored] == ["complete", "complete"]
    assert KEY[7:] not in json.dumps(stored)
    local = json.dumps(run_json("context", session)["summary"])
    assert remote["summary"] == json.loads(local.replace(KEY, "*" * len(KEY)))


def test_the_server_hears_nothing_of_guarded_files(database, token, project, home, root, agent):
    (root / ".gitignore").write_text("*.db")
    (root / "canary.db").write_text("canary")
    team = Caller(free_port(), token)
    point_at(home, team.port, token)
    with serving_here(database, team.port):
        with agent.turn("tidy up"):
            agent.bash("rm *.db")
        [step] = settled_log(project, "step")
        wait_for(lambda: not unsent(project))
        stored = json.dumps(team.request("GET", f"/api/deployments/{step.session}/runs")[1])
    assert step.losses[0].path == "canary.db" and "rm *.db" in stored
    assert "canary" not in stored and str(step.guard_mark) not in stored


def test_another_machine_reads_the_context_and_resumes(
    database, token, project, home, root, claude, sandbox
):
    elsewhere, folder = Home(sandbox / "elsewhere"), sandbox / "checkout"
    folder.mkdir()
    there = {"cwd": folder, "env": os.environ | {"TURNTREE_HOME": str(elsewhere.path)}}
    claude.script = {"Port the parser": [[{"text": "Carried on."}]]}
    with serving_here(database) as port:
        team = Caller(port, token)
        point_at(home, port, token)
        point_at(elsewhere, port, token)
        with ScriptedAgent(root, home, name="claude") as agent:
            agent.begin("Port the parser")
            agent.write("parser.py", "half done")
        here = session_context(project, session := settled_log(project)[-1].session)
        wait_for(lambda: not unsent(project))
        try:
            read = run_json("context", session[:8], **there)
            assert (read["source"], read["contextPrompt"]) == ("database", here.context_prompt)
            with pytest.raises(NotFoundError, match="here or on the context server"):
                session_context(Project(folder, home=elsewhere.path), "zz")

            assert run_json("resume", session[:8], **there)["id"] == session

            wait_for(lambda: team.get(session)["summary"]["tasksCompleted"] == ["Port the parser"])
        finally:
            stop_daemon(elsewhere)
        assert "- parser.py" in claude.sent() and "was stopped" in claude.sent()
        assert team.get(session, f"?runId={here.last_run.run_id}") == read


def test_a_run_that_is_rejected_does_not_hold_up_the_rest(database, token, project, home, agent):
    with serving_here(database, largest_body=2000) as port:
        point_at(home, port, token)
        for prompt in ("long " * 1000, "short"):
            with agent.turn(prompt):
                pass
        session = settled_log(project)[-1].session
        wait_for(lambda: "short" in Caller(port, token).get(session)["summary"]["tasksCompleted"])
    assert "answered 413" in session_context(project, session).warnings[0]


def test_a_server_that_never_answers_does_not_hold_up_a_run(project, home, agent):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(home, silent.getsockname()[1], "token")
        agent.begin("Go")
        with silent.accept()[0]:
            agent.write("a.txt", "a")
            agent.finish()
            log = settled_log(project)
    assert [(c.kind, c.inexact, c.gap) for c in log] == [
        (kind, False, None) for kind in ("prompt", "step", "turn")
    ]


def test_nothing_is_queued_unless_the_user_names_a_server(project, root, home, agent):
    (root / ".turntree.toml").write_text('[server]\nurl = "http://127.0.0.1:9"')
    with agent.turn("Private"):
        pass
    assert unsent(project) == []
    with pytest.raises(ConfigError, match=r"cannot set server\.url"):
        load_config(home, root)
    assert "cannot set server.url" in run("context", "zz", status=1).stderr


def test_a_redirect_is_not_followed():
    asked = []

    class Redirects(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(302)
            self.send_header("Location", "/moved")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Redirects) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        client = ContextClient(Server(f"http://127.0.0.1:{mock.server_port}", "token"), {})
        try:
            with pytest.raises(ServerError, match="answered 302"):
                client.context("d")
        finally:
            mock.shutdown()
    assert asked == ["/api/deployments/d/context"]


def test_a_private_files_values_do_not_reach_the_server(database, token, project, home, agent):
    team = Caller(free_port(), token)
    point_at(home, team.port, token)
    with serving_here(database, team.port):
        for word in ("plover-9-egg", "heron-7-nest"):
            (agent.root / ".env").write_text(f"MAGIC={word}\nPORT=3000\n")
            with agent.turn(f"Say {word}"):
                agent.bash(f"echo {word} 3000")
            session = settled_log(project)[-1].session
            wait_for(lambda: not unsent(project))
        stored = team.request("GET", f"/api/deployments/{session}/runs")[1]
    commands = [each["command"] for run in stored for each in run["commandsExecuted"]]
    assert commands == [f"echo {'*' * 12} 3000"] * 2
    assert "plover" not in json.dumps(stored) and "heron" not in json.dumps(stored)


def test_a_secret_is_masked_where_it_is_repeated_or_cut_short(sandbox):
    run = RunContext(
        run_id="r",
        request='password = "s3cret-horse-42"',
        key_decisions=("Log in with s3cret-horse-42", "Use turntree_0wn-t0ken"),
        last_activity=clip(f"Bash echo {KEY}", 30),
    )
    sent = redacted(run, empty_gate(sandbox, "turntree_0wn-t0ken"))
    assert sent["keyDecisions"] == ["Log in with " + "*" * 15, "Use " + "*" * 18]
    assert sent["lastActivity"] == "Bash echo …"
