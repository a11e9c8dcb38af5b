"""What a real agent's model is told after a restore, and its user of a replaced conversation."""

import pytest

from support.agent_screen import screen_with_prompt
from support.own_hooks import type_prompt
from support.recording import kill_daemon, run, settled_log
from support.scripted_model import Gate
from support.waiting import wait_for
from turntree.core.api import Scope
from turntree.core.api.access import access
from turntree.core.model.records import Conversation, Kind

SLOW = [pytest.mark.slow, pytest.mark.timeout(600)]
UP = "\x1b[A"
NOTICE = "[turntree]"
BLOCKED = "Not sent, because a restore has replaced"


def script(real):
    for name in ("ONE", "TWO"):
        real.script[name] = [[real.shell(f"touch {name.lower()}.txt")], [{"text": "done"}]]
    for name in ("THREE", "FOUR"):
        real.script[name] = [[{"text": "done"}]]


def turn(project, number, wait=wait_for):
    wait(lambda: len(settled_log(project, Kind.TURN)) == number, f"the end of turn {number}")
    return settled_log(project, Kind.TURN)[-1]


def prompts(project):
    return [each.label.strip() for each in settled_log(project, Kind.PROMPT)]


def two_turns(pane, project):
    first = turn(project, 1)
    pane.submit("TWO")
    turn(project, 2)
    return first


def test_a_replaced_conversation_is_blocked_once_and_then_told(claude, tmux, project, home):
    script(claude)
    pane = tmux.claude("ONE", mods=False)
    first = two_turns(pane, project)
    done, requests = project.restore(first.id), len(claude.requests)

    pane.submit("THREE")
    pane.wait_for(BLOCKED)
    pane.wait_for(f"type /resume {done.resume[-1]}")
    assert (prompts(project), len(claude.requests)) == (["ONE", "TWO"], requests)
    kill_daemon(home)
    pane.wait_until(lambda: "THREE" in pane.text.rpartition("what changed")[2], "the box")
    pane.submit("please")
    third = turn(project, 3)
    assert claude.markers_sent("TWO", "THREE", "Now missing: two.txt", BLOCKED, "/resume") == [
        "TWO",
        "THREE",
        "Now missing: two.txt",
    ]
    assert claude.sent().count("THREE") == 1
    assert third.out_of_step and third.branch != first.branch
    assert project.session(first.session).conversation == first.conversation

    done = project.restore(first.id)
    pane.submit(f"/resume {done.resume[-1]}")
    pane.wait_until(lambda: "TWO" not in pane.text, "the restored conversation")
    pane.submit("FOUR")
    assert not turn(project, 4).out_of_step
    assert claude.markers_sent("ONE", "TWO", "FOUR", NOTICE) == ["ONE", "FOUR"]


@pytest.mark.parametrize("mods", [True, False])
def test_files_that_go_back_alone_are_told_once(claude, tmux, project, mods):
    script(claude)
    pane = tmux.claude("ONE", mods=mods)
    project.restore(two_turns(pane, project).id, scope=Scope.FILES)
    for number, prompt in enumerate(["THREE", "FOUR"], 3):
        pane.submit(prompt)
        turn(project, number)
        assert claude.markers_sent("TWO", prompt) == ["TWO", prompt]
        assert claude.sent().count(NOTICE) == claude.sent().count("Now missing: two.txt") == 1
    assert "replaced" not in pane.text


def held_in_mid_turn(real):
    gate = Gate()
    real.script["ONE"] = [
        [real.shell("touch one.txt")],
        [{"gate": gate}, real.shell("touch later.txt")],
        [{"text": "done"}],
    ]
    return gate


def force_past(gate, project):
    start = settled_log(project, Kind.PROMPT)[0].id
    project.restore(start, scope=Scope.FILES, force=True)
    gate.open()
    return start


@pytest.mark.parametrize("name", [pytest.param(name, marks=SLOW) for name in ("codex", "gemini")])
def test_others_are_told_in_mid_turn_and_get_a_blocked_prompt_back(request, name, project):
    gate = held_in_mid_turn(real := request.getfixturevalue(name))
    real.approve_hooks()
    options = ["--model=gpt-6-sol"] * (name == "codex")  # or it offers an upgrade
    with screen_with_prompt(name, "ONE", *options) as screen:
        screen.wait_until(gate.reached.is_set, "the held reply")
        start = force_past(gate, project)
        turn(project, 1, screen.wait_until)
        assert real.sent().count("Now missing: one.txt") == 1

        project.restore(start)
        type_prompt(screen, "THREE")
        screen.wait_for(BLOCKED)
        assert prompts(project) == ["ONE"] and not real.markers_sent("THREE")
        shown = screen.text.count("THREE")
        screen.send(UP)
        screen.wait_until(lambda: screen.text.count("THREE") > shown, "the prompt to come back")
        type_prompt(screen, "please")
        turn(project, 2, screen.wait_until)
    assert real.sent().count("THREE") == real.sent().count("Now missing: later.txt") == 1
    assert not real.markers_sent(BLOCKED)


def test_an_unattended_run_is_told_in_mid_turn_and_never_blocked(claude, tmux, project):
    gate = held_in_mid_turn(claude)
    run("send", "ONE", "--allow", "Bash", "--detach")
    gate.wait_until_reached()
    start = force_past(gate, project)
    session = project.load(start).session
    wait_for(lambda: project.session(session).state == "idle", "the run's end")
    assert claude.sent().count("Now missing: one.txt") == 1

    project.restore(start)
    old = access(project).reader.get(Conversation, project.load(start).conversation).native_id
    tmux.start("sh", "-c", f"stty raw; turntree claude -p TWO --resume {old}")
    turn(project, 2)
    assert claude.markers_sent("TWO", "Now missing: later.txt") == ["TWO", "Now missing: later.txt"]
