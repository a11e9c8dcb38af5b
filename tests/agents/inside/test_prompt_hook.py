"""`/turntree` where there is no mod: the prompt hook runs it, and blocks the line."""

import json
import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from support.npm_agents import use_release
from support.recording import kill_daemon, run, settled_log
from support.scripted_model import Gate
from turntree.core.api.access import access
from turntree.core.model.records import Run, Session

OUR_WORDS = ("turntree back", "turntree undo", "To go ahead", "What was there")
PASTE_SECONDS = 0.3


def script_two_turns(agent):
    agent.script["ONE"] = [[agent.shell("touch a")], [{"text": "Made the first"}]]
    agent.script["TWO"] = [[agent.shell("touch b")], [{"text": "Made the second"}]]
    agent.script["THREE"] = [[{"text": "Heard the third"}]]


def wait_for_turns(pane, project, count):
    pane.wait_until(lambda: len(settled_log(project, "turn")) == count, f"{count} turns")


def enter(pane, text):
    """Some agents take an Enter that comes straight after other keys as part of a paste."""
    pane.type(text)
    time.sleep(PASTE_SECONDS)
    pane.press("Enter")


def files(root):
    return "".join(sorted(path.name for path in root.iterdir()))


def flowed(pane):
    return " ".join(pane.text.split())


def wait_for_switch_line(pane, other_than=None):
    def last():
        return [
            other_than,
            *re.findall(r"conversation, type: (/resume [0-9a-f-]{36})", flowed(pane)),
        ][-1]

    pane.wait_until(lambda: last() != other_than, "the line to type")
    return last()


def assert_left_no_trace(agent, project, prompts):
    everything = json.dumps(agent.requests)
    assert [words for words in OUR_WORDS if words in everything] == []
    assert project.settle()
    runs = access(project).reader.all(Run)
    assert sorted((each.prompt.strip(), each.state) for each in runs) == sorted(
        (prompt, "done") for prompt in prompts
    )
    assert not any(each.gap for each in project.log())


@pytest.mark.parametrize(
    "release",
    [None, *(pytest.param(each, marks=pytest.mark.slow) for each in ("2.0.77", "2.1.112"))],
)
def test_claude_goes_back_without_mods(claude, tmux, root, home, project, release):
    if release:
        use_release("claude", release)
    script_two_turns(claude)
    pane = tmux.claude("ONE", mods=False)
    # 2.0 draws its own cursor, and `submit` watches the terminal's.
    submit = partial(enter, pane) if release == "2.0.77" else pane.submit
    wait_for_turns(pane, project, 1)
    submit("TWO")
    wait_for_turns(pane, project, 2)
    calls, checkpoints = len(claude.requests), len(project.log())

    kill_daemon(home)
    submit("/turntree back")
    pane.wait_for("To go ahead, type: /turntree back --yes")
    assert "delete b" in pane.text and files(root) == "ab"
    assert len(settled_log(project)) == checkpoints
    submit("/turntree back --yes")
    switch = wait_for_switch_line(pane)
    assert "Your prompt was: TWO" in pane.text and files(root) == "a"
    assert len(claude.requests) == calls
    assert "All is well" in run("doctor").stdout

    submit(switch)
    pane.wait_until(lambda: "Made the second" not in pane.text, "the restored conversation")
    submit("/turntree undo")
    pane.wait_for("To go ahead, type: /turntree undo --yes")
    for command, left in {"undo": "ab", "redo": "a"}.items():
        submit(f"/turntree {command} --yes")
        switch = wait_for_switch_line(pane, other_than=switch)
        assert files(root) == left
    submit(switch)
    pane.wait_until(lambda: switch not in flowed(pane), "the conversation after the redo")
    submit("THREE")
    wait_for_turns(pane, project, 3)
    assert claude.markers_sent() == ["ONE", "THREE"]
    assert_left_no_trace(claude, project, ["ONE", "TWO", "THREE"])


def test_after_setup_during_a_turn_and_the_popup(claude, tmux, root, project):
    gate = Gate()
    claude.script["ONE"] = [[claude.shell("touch a")], [{"gate": gate}, claude.shell("touch b")]]
    run("setup", "claude", "--yes")
    pane = tmux.claude("ONE", command=("claude",), mods=False)
    gate.wait_until_reached()
    pane.submit("/turntree back")
    gate.open()
    pane.wait_for("To go ahead")
    assert "delete b" in pane.text and files(root) == "ab"

    pane.submit("/turntree")
    pane.wait_for("In another terminal, run:")  # nobody is attached to tmux
    terminal = tmux.start("-u", "TMUX", "tmux", "-S", tmux.socket, "attach", "-t", pane.id)
    terminal.wait_for("In another terminal, run:")
    pane.submit("/turntree review")
    pane.wait_for("tmux popup")
    terminal.wait_for("2 hunks left")
    terminal.press("q")
    terminal.wait_for("tmux popup")
    assert_left_no_trace(claude, project, ["ONE"])

    claude.run("THREE", "--continue")
    assert_left_no_trace(claude, project, ["ONE", "THREE"])


def start_other(agent, tmux):
    if agent.name == "codex":
        agent.approve_hooks()
        with (Path.home() / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{os.getcwd()}"]\ntrust_level = "trusted"\n')
    elif agent.name == "gemini":
        trusted = json.dumps({os.getcwd(): "TRUST_FOLDER"})
        (Path.home() / ".gemini/trustedFolders.json").write_text(trusted)
    arguments = {
        "codex": ["--model=gpt-6-sol", "--config=disable_paste_burst=true", "ONE"],
        "gemini": ["--approval-mode=yolo", "--prompt-interactive=ONE"],
        "opencode": ["--prompt=ONE"],
    }
    allowed = 'OPENCODE_PERMISSION={"bash":"allow"}'
    return tmux.start(allowed, "turntree", agent.name, *arguments[agent.name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_the_other_agents_take_plain_words(name, request, tmux, root, project):
    agent = request.getfixturevalue(name)
    script_two_turns(agent)
    pane = start_other(agent, tmux)
    wait_for_turns(pane, project, 1)
    enter(pane, "turntree back")
    pane.wait_for("To go ahead")
    enter(pane, "turntree back is TWO words")
    wait_for_turns(pane, project, 2)
    assert agent.sent().count("turntree back") == 1 and "To go ahead" not in agent.sent()
    agent.requests.clear()

    enter(pane, "turntree back 2 --yes")
    pane.wait_for("Done: 2 paths")
    assert files(root) == ""
    assert_left_no_trace(agent, project, ["ONE", "turntree back is TWO words"])
    assert "All is well" in run("doctor").stdout
    assert [each.conversation for each in access(project).reader.all(Session)] == [None]


@pytest.mark.slow
def test_a_session_of_opencode_with_only_a_command_is_not_a_missed_prompt(opencode, root):
    run("setup", "opencode", "--yes")
    command = ["opencode", *opencode.headless("/turntree")]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=150)
    assert list(Path.home().glob(".local/share/opencode/turntree/*.jsonl"))
    assert opencode.requests == [] and "All is well" in run("doctor").stdout
