"""The app beside the real Claude Code in tmux, and in its terminal."""

import re

import pytest

from support.claude_box import shows
from support.terminal import Terminal


@pytest.fixture
def script(claude, root):
    claude.script = {
        "make one": [[claude.shell("echo 1 > one.txt")], [{"text": "Made the first."}]],
        "make two": [[claude.shell("echo 2 > two.txt")], [{"text": "Made the second."}]],
        "ask me": [[claude.write(root / "asked.txt", "yes\n")], [{"text": "Thank you."}]],
        "go on": [[{"text": "Going on."}]],
        "say more": [[{"text": "Comment taken."}]],
    }


def until_turn_ends(pane, project, reply):
    pane.wait_for(reply)
    pane.wait_until(lambda: [a.activity for a in project.open_agents()] == ["open"], "the turn")


def after_two_turns(tmux, project, **how):
    pane = tmux.claude("make one", **how)
    until_turn_ends(pane, project, "Made the first.")
    pane.submit("make two")
    until_turn_ends(pane, project, "Made the second.")
    return pane


def go_back(app):
    app.wait_for("Made the second.")
    app.press("BSpace")
    app.wait_for("can be undone")
    app.press("y")


def test_it_rings_at_a_permission_dialog_and_keys_go_to_the_pane(claude, script, tmux, project):
    agent = tmux.claude("make one")
    until_turn_ends(agent, project, "Made the first.")
    tmux("set", "-g", "status", "off")  # or attaching would resize the app while it starts
    app = tmux.start("turntree", size=(80, 24))

    def shown():
        return tmux("list-clients", "-F", "#{pane_id}").strip()

    with Terminal(["tmux", "-u", "-S", tmux.socket, "attach", "-t", app.id]) as terminal:
        terminal.wait_for("recording")
        agent.submit("ask me")
        terminal.wait_for("? 1 waiting (i)")
        terminal.wait_until(lambda: terminal.bells, "the bell")
        terminal.send("i")
        terminal.wait_until(lambda: shown() == agent.id, "the agent's pane")
        terminal.wait_for("asked.txt")
        assert not (project.root / "asked.txt").exists()

        def approved():  # a dialog ignores the keys of its first moments
            terminal.send("\r")
            terminal.drain(0.2)
            return (project.root / "asked.txt").exists()

        terminal.wait_until(approved, "the approval")
        until_turn_ends(agent, project, "Thank you.")

        tmux("switch-client", "-t", app.id)
        terminal.wait_for("Thank you.")
        terminal.send("\x7f")
        terminal.wait_for("is open, and switches")
        terminal.send("y")
        terminal.wait_for("enter goes to its tmux pane")
        terminal.send("\r")
        terminal.wait_until(lambda: shown() == agent.id, "the agent's pane")
        terminal.wait_until(lambda: "Thank you." not in agent.text, "the switch")
    app.wait_for("Timeline")
    assert len(project.open_agents()) == 1


def test_without_a_mod_it_gives_the_line_to_type(claude, script, tmux, project):
    agent = after_two_turns(tmux, project, mods=False)
    tmux("set", "-g", "set-clipboard", "on")
    app = tmux.start("turntree", size=(80, 24))
    go_back(app)
    app.wait_for("enter copies the /resume line, and goes to its tmux pane")
    line = re.search(r"/resume \S+", app.text)[0]
    app.press("Enter")
    app.wait_until(lambda: tmux("list-buffers"), "the copy")
    assert tmux("show-buffer") == line
    agent.submit(line)
    agent.wait_until(lambda: "Made the second." not in agent.text, "the switch")
    agent.submit("go on")
    agent.wait_for("Going on.")
    assert claude.markers_sent() == ["make one", "go on"]
    app.wait_until(lambda: "old conversation" not in app.text, "the report to go")

    until_turn_ends(agent, project, "Going on.")
    agent.submit("/exit")
    agent.wait_until(lambda: agent.show("#{pane_dead}") == "1", "the agent to end")
    app.wait_until(lambda: not project.open_agents(), "the session to close")
    app.press("A")
    app.wait_for("manual mode")
    app.submit("say more")
    app.wait_for("Comment taken.")
    assert claude.markers_sent() == ["make one", "go on", "say more"]


def test_in_the_agents_terminal_a_restore_and_a_review_lead_back(claude, script, tmux, project):
    pane = after_two_turns(tmux, project, command=("LINES=24", "turntree", "claude"))
    pane.submit("/turntree")
    pane.wait_for("q return to agent")
    assert project.back(2).open_agents[0].follows  # from another terminal
    pane.press("q")
    shows(pane, "make one", gone="Made the first.")
    project.undo()
    pane.wait_for("Made the second.")
    shows(pane, "")

    pane.submit("/turntree")
    pane.wait_until(lambda: "q return to agent" in pane.text.splitlines()[-1], "a full screen")
    go_back(pane)
    pane.wait_for("enter returns to Claude Code")
    pane.press("Enter")
    pane.wait_until(lambda: "Timeline" not in pane.text, "the agent")
    shows(pane, "make two", gone="second.")
    assert not (project.root / "two.txt").exists()

    pane.press("C-u")
    shows(pane, "")
    pane.submit("/turntree review")
    pane.wait_for("1 hunk left")
    pane.press("c")
    pane.wait_for("Comment on")
    pane.type("say more")
    pane.press("Enter")
    pane.wait_for("1 comment to send")
    pane.press("s")
    pane.wait_for("Comment taken.")
    assert "hunk left" not in pane.text
    assert claude.markers_sent()[-1] == "say more" and "Made the second" not in claude.sent()
