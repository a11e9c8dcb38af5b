"""Going to the tmux pane of an open agent."""

import sys

import pytest

from support.activity import becomes
from support.waiting import wait_for
from turntree.core.api import RefusedError
from turntree.core.api.activity import go_to_pane

AGENT = """
import pathlib
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.home import Home
with ScriptedAgent(pathlib.Path.cwd(), Home.default()) as agent, agent.turn("go"):
    input()
"""


def test_from_the_same_server_from_outside_and_from_another(project, tmux, monkeypatch):
    pane = tmux.start(sys.executable, "-c", AGENT)
    becomes(project, "working")
    session = project.sessions()[0].id

    def hide():
        tmux("split-window", "-t", pane.id, "cat", ";", "new-window", "-t", "$0", "cat")

    def shown():
        return tmux("list-clients", "-F", "#{pane_id}").strip()

    hide()
    attach = go_to_pane(project, session)
    tmux.start("-u", "TMUX", *attach)  # a terminal outside tmux
    wait_for(lambda: shown() == pane.id, "the terminal to attach")

    hide()
    app = tmux.start("cat")
    tmux("switch-client", "-t", app.id)
    assert shown() == app.id
    monkeypatch.setenv("TMUX", f"{tmux.socket},{tmux.server.pid},0")
    monkeypatch.setenv("TMUX_PANE", app.id)
    assert (go_to_pane(project, session[:8]), shown()) == (None, pane.id)

    monkeypatch.setenv("TMUX", f"{tmux.socket}-other,1,0")
    with pytest.raises(RefusedError, match="another tmux server") as refusal:
        go_to_pane(project, session)
    assert f"attach-session -t {pane.id}" in refusal.value.hint

    pane.press("Enter")
    becomes(project, "closed")
    with pytest.raises(RefusedError, match="No agent has session"):
        go_to_pane(project, session)


def test_variables_that_name_another_pane_are_not_trusted(project, tmux):
    other = tmux.start("cat")
    tmux.start(f"TMUX_PANE={other.id}", sys.executable, "-c", AGENT)
    becomes(project, "working")
    with pytest.raises(RefusedError, match="open outside tmux"):
        go_to_pane(project, project.sessions()[0].id)
