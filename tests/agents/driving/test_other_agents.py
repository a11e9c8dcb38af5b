"""Pausing and stopping the agents whose hooks can hold a turn, but not redirect it."""

import pytest

from support.runs import is_alive, runs_of
from support.scripted_model import Gate
from support.waiting import wait_for
from turntree.core.api import runs

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_a_pause_holds_it_and_an_edit_starts_a_new_turn(
    request, project, root, sandbox, latch, name
):
    agent, gate = request.getfixturevalue(name), Gate()
    agent.approve_hooks()
    # As a program, since these agents refuse a redirection or a path outside the project.
    (sandbox / "bin" / "hold").write_text(f"#!/bin/sh\ntouch a; {latch.command}\n")
    (sandbox / "bin" / "hold").chmod(0o755)
    agent.script = {
        "the work": [[agent.shell("hold")], [agent.shell("touch b")]],
        "the edit": [[agent.shell("touch c")], [{"gate": gate}]],
    }
    session = project.start("the work", agent=name, allow=agent.allow).id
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
