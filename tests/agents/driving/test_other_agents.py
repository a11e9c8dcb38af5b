"""Pausing and stopping the agents whose hooks can hold a turn, but not redirect it."""

import psutil
import pytest

from support.recording import settled_log
from support.runs import is_alive, own_agent, runs_of
from support.scripted_model import Gate
from support.waiting import wait_for
from turntree.core.api import runs
from turntree.core.daemon.control import daemon_pid
from turntree.core.home import Home

pytestmark = pytest.mark.slow


@pytest.fixture(params=["codex", "gemini", "opencode"])
def agent(request, sandbox, latch):
    """Its shell has the command `hold`, which makes `a` and waits for the latch."""
    real = request.getfixturevalue(request.param)
    real.approve_hooks()
    # As a program, since these agents refuse a redirection or a path outside the project.
    (sandbox / "bin" / "hold").write_text(f"#!/bin/sh\ntouch a; {latch.command}\n")
    (sandbox / "bin" / "hold").chmod(0o755)
    return real


@pytest.mark.parametrize("command", ["cancel", "end", "rollback"])
def test_stopping_the_users_own_agent_terminates_it(agent, project, root, latch, command):
    agent.script = {"the work": [[agent.shell("hold")], [agent.shell("touch b")]]}
    with own_agent(agent, "the work") as process:
        tool = latch.wait_until_reached()
        family = psutil.Process(process.pid).children(recursive=True)
        [prompt] = settled_log(project, "prompt")
        if command == "rollback":
            runs.pause(project, prompt.session, wait=0)
            latch.open()
            wait_for(lambda: project.current().label == "Paused", "the pause's checkpoint")
            project.rollback(prompt.session, prompt.id)
        else:
            getattr(project, command)(prompt.session)
        assert not is_alive(tool)
        process.wait(30)
    daemon = daemon_pid(Home.default())
    wait_for(lambda: not any(is_alive(p) for p in family if p.pid != daemon), "its processes")

    log = settled_log(project)
    [session] = project.sessions()
    assert (session.state, session.error) == ("ended" if command == "end" else "idle", None)
    assert [each.state for each in runs_of(project, session.id)] == ["cancelled"]
    assert len(agent.requests) == 1 and not any(each.gap for each in log)
    assert [path.name for path in root.iterdir()] == ([] if command == "rollback" else ["a"])
    if command == "rollback":
        assert project.current().id == prompt.id
    else:
        assert project.diff(prompt.id, "@").added == ("a",)


def test_a_pause_holds_it_and_an_edit_starts_a_new_turn(agent, project, root, latch):
    gate = Gate()
    agent.script = {
        "the work": [[agent.shell("hold")], [agent.shell("touch b")]],
        "the edit": [[agent.shell("touch c")], [{"gate": gate}]],
    }
    session = project.start("the work", agent=agent.name, allow=agent.allow).id
    tool = latch.wait_until_reached()
    ancestors = tool.parents()[:2]
    runs.pause(project, session, wait=0)
    latch.open()
    wait_for(lambda: project.current().label == "Paused", "the pause's checkpoint")

    project.resume(session, prompt="the edit")
    gate.wait_until_reached()
    assert project.cancel(session).state == "idle"

    assert not any(map(is_alive, ancestors))
    assert sorted(path.name for path in root.iterdir()) == ["a", "c"]
    assert agent.markers_sent() == ["the work", "the edit"]
    first, second = runs_of(project, session)
    assert (first.state, second.state, second.task) == ("cancelled", "cancelled", first.task)
