"""The bell and the desktop notification, as the bytes that reach a real terminal."""

import os
import re

import pytest

from support.agent_process import AgentProcess
from support.driving import driving
from support.recording import run
from support.terminal import Terminal
from turntree.tui.base.app import Caller
from turntree.tui.base.notifications import notification


def notified(terminal):
    return re.findall(rb"\x1b\]777;notify;(.*?)\x1b\\", bytes(terminal.output))


def test_it_rings_once_for_each_wait_and_turn_but_not_for_old_news_or_esc(sandbox, project):
    with AgentProcess(sandbox / "shop") as agent, AgentProcess(sandbox / "old") as old:
        old.begin("Before the app")
        old.finish()
        old.begin("Still before")
        old.ask_permission("make")
        project.checkpoint()
        with driving(project) as app:
            app.wait_for("1 waiting in old")
        with Terminal(["turntree"], env=os.environ | {"TERM": "xterm-ghostty"}) as terminal:
            terminal.wait_for("1 waiting")
            agent.begin("Tidy; \a\x1b]0;up")
            agent.hook("Interrupt")
            agent.begin("Again")
            agent.finish()
            terminal.wait_until(lambda: notified(terminal), "the turn's end")
            agent.begin("More")
            agent.ask_permission("a; b")
            terminal.wait_until(lambda: len(notified(terminal)) > 1, "the wait")
            run("watch", "--", "touch", "made", cwd=sandbox / "old")
            terminal.wait_until(lambda: len(notified(terminal)) > 2, "the command's end")
            terminal.send("q")
            assert terminal.wait_for_exit() == 0
    titles, said = zip(*(each.split(b";") for each in notified(terminal)), strict=True)
    assert said == (
        b"Scripted agent has ended its turn",
        b"Scripted agent waits for permission: Bash a, b",
        b"The command has finished",
    )
    assert titles[0].startswith(b"shop: Tidy, ") and b"\x1b" not in titles[0]
    assert terminal.bells == 3


def test_through_tmux_it_finds_out_which_terminal_is_attached(sandbox, project, tmux):
    project.checkpoint()
    pane = tmux.start("turntree", size=(80, 23))  # as it will be above the status line
    tmux("set", "-g", "allow-passthrough", "on")
    attach = ["tmux", "-S", tmux.socket, "attach"]
    with Terminal(attach) as terminal:
        terminal.wait_for_output("\x1b[>q")  # tmux asks for its name
        terminal.send("\x1bP>|foot(1.16)\x1b\\")
        terminal.wait_until(lambda: "foot" in pane.show("#{client_termtype}"), "the answer")
        terminal.wait_until(lambda: "ready" in pane.text, "the app")
        with AgentProcess(sandbox / "shop") as agent:
            agent.begin("Tidy")
            agent.finish()
            terminal.wait_until(lambda: notified(terminal), "the notification")
        terminal.wait_until(lambda: terminal.bells, "the bell")
    assert notified(terminal) == [b"shop: Tidy;Scripted agent has ended its turn"]


@pytest.mark.parametrize("setting", ['notify = "off"', 'notify_on = ["waiting"]', "caller"])
def test_it_can_be_silent(home, root, project, setting):
    with AgentProcess(root) as agent:
        agent.begin("Tidy")
        session = project.current().session
        caller = Caller("scripted", session) if setting == "caller" else None
        home.config.write_text("" if caller else f"[app]\n{setting}")
        with driving(project, caller=caller) as app:
            written = []
            app.app.write = written.append
            agent.finish()
            app.wait_until(lambda: app.main.services.agents.all[0].activity == "open", "the end")
            assert not written


@pytest.mark.parametrize(
    ("method", "variables", "expected"),
    [
        ("auto", {"TERM": "xterm-256color"}, ""),
        ("auto", {"LC_TERMINAL": "iTerm2"}, r"\x1b\]9;turntree: 4,1: a b\x1b\\"),
        ("auto", {"TERM": "xterm-kitty"}, r"\x1b\]99;i=(\w+):d=0;4,1\x1b\\\x1b\]99;i=\1:p=body;.*"),
        ("bell", {"TERM": "xterm-kitty"}, ""),
        ("osc777", {"TERM": "xterm"}, r"\x1b\]777;notify;4,1;a b\x1b\\"),
    ],
)
def test_each_terminal_gets_its_own_sequence(monkeypatch, method, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert re.fullmatch(f"\a{expected}", notification(method, "4;1", "a\nb"))
