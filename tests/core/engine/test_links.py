"""The daemon's end of the link, with a plugin that is silent, late or ahead of it."""

import asyncio
import json
import os
import subprocess

import psutil
import pytest

from support.waiting import wait_for
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine import links as module
from turntree.core.engine.links import Links, Move, Switch
from turntree.core.processes import identify


@pytest.fixture
def agent():
    return identify(psutil.Process())


@pytest.fixture
def folder(home, agent):
    home.link_answer(agent.pid).parent.mkdir(parents=True)
    home.link_answer(agent.pid).write_text('{"conversation": "c"}')
    return home.link_answer(agent.pid).parent


def test_a_plugin_that_was_turned_off_is_waited_for_once(home, agent, folder, monkeypatch):
    monkeypatch.setattr(module, "ANSWER_SECONDS", 0.05)
    for _ in range(2):
        assert asyncio.run(Links(home).ping(agent)) is None
    assert [each.name.partition("-")[0] for each in folder.iterdir()] == ["ping"]


def test_a_prompt_can_be_changed_only_until_the_plugin_takes_it(home, agent, folder):
    links = Links(home)
    links.submit(agent, "c", "p", "first")
    assert links.withdraw("p", instead="second")
    taken = (folder / "prompt-p.json").rename(folder / "taken-p.json")
    assert not links.withdraw("p", instead="third")
    assert json.loads(taken.read_text())["text"] == "second"
    assert not links.was_submitted("p", seen=False)
    taken.rename(folder / "sent-p.json")  # and its hook never reached the daemon
    assert [links.was_submitted("p", seen=False) for _ in range(2)] == [True, False]


def test_a_purge_takes_prompts_out_and_leaves_the_last_switch(home, agent, folder):
    links = Links(home)
    links.submit(agent, "c", "p", "SECRET")
    for to in ("first", "last"):
        secret = dict.fromkeys(("prompt", "line", "if_box_in_use"), "SECRET")
        switch = Switch(conversation="c", to=to, if_refused="", **secret)
        links.move(Move(agent="claude", process=agent, session="s", to=to), switch)
    links.forget_prompts()
    assert not any("SECRET" in each.read_text() for each in folder.iterdir())
    assert [json.loads(each.read_text())["to"] for each in folder.glob("switch-*")] == ["last"]


def test_a_reused_pid_inherits_nothing(home, agent, folder):
    links = Links(home)
    links.remove_inherited(agent._replace(started=agent.started - 100))
    for name in ("agent.json", "taken-p.json", "switch-s.json"):
        (folder / name).touch()
        os.utime(folder / name, (1, 1))
    (folder / "line-own.json").touch()
    assert links.withdraw("p")
    assert {each.name for each in folder.iterdir()} == {"owner", "line-own.json"}

    os.utime(folder / "line-own.json", (1, 1))  # as if the clock had been set
    links.remove_unused()
    assert (folder / "line-own.json").exists()


def test_an_agents_first_hook_clears_a_link_that_it_inherited(home, root, project, request):
    project.checkpoint()
    folder = request.getfixturevalue("folder")
    os.utime(folder / "agent.json", (1, 1))
    with ScriptedAgent(root, home) as opened, opened.turn("one"):
        assert project.settle() and not (folder / "agent.json").exists()


def test_the_folder_of_an_agent_that_nobody_has_waited_for_is_removed(home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        process = identify(psutil.Process(child.pid))
        Links(home).say(process, "A line")
        child.stdin.close()
        wait_for(lambda: not process.alive())
        Links(home).remove_unused()
        assert not list(home.links.iterdir())
