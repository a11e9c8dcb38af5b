"""opencode follows a restore by itself. Codex follows by the line that turntree gives."""

import json

import pytest

from support.own_hooks import install
from support.runs import outcomes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
SCRIPT = {name: [[{"text": f"{name.lower()}-done"}]] for name in ("ONE", "TWO", "THIRD", "FOURTH")}


def finished(pane, project, runs):
    pane.wait_until(lambda: outcomes(project) == ["done"] * runs, f"{runs} turns to end")


def replies_sent_with(agent, prompt):
    """In any request, since the last one may only ask for a title."""
    sent = "".join(text for text in map(json.dumps, agent.requests) if prompt in text)
    return [each for each in ("one-done", "two-done") if each in sent]


def test_opencode_follows_and_takes_a_prompt_beside_a_draft(opencode, tmux, project):
    opencode.script = SCRIPT
    pane = tmux.start("turntree", "opencode", "--prompt=ONE")
    pane.wait_for("one-done")
    finished(pane, project, 1)
    pane.type("THIRD half typed")
    assert project.tell("TWO", session=project.sessions()[0].id).submitted
    pane.wait_for("two-done")
    finished(pane, project, 2)
    assert opencode.sent().count("TWO") == 1 and "half typed" not in opencode.sent()
    assert project.waiting_prompts() == []

    assert project.back().open_agents[0].follows
    pane.wait_until(lambda: "two-done" not in pane.text and "one-done" in pane.text, "the switch")
    pane.wait_for("THIRD half typedTWO")
    project.undo()
    pane.wait_for("two-done")
    project.back(2)
    pane.wait_until(lambda: "one-done" not in pane.text and "half typed" in pane.text, "no turns")
    pane.submit(" more")
    finished(pane, project, 3)
    assert "half typed" in opencode.sent() and replies_sent_with(opencode, "half typed") == []
    assert len(project.sessions()) == 1


def test_codex_continues_the_session_after_the_typed_line(request, tmux, project):
    codex = install(request, "codex")
    codex.script = SCRIPT
    pane = tmux.start("codex", *codex.options, "--config=disable_paste_burst=true", "ONE")

    def prompt(text, runs):
        def is_sent():
            pane.press("Enter")  # Codex ignores it, and shows no sign, while a conversation starts
            return len(outcomes(project)) == runs

        pane.type(text)
        pane.wait_until(is_sent, "the prompt to be taken")
        pane.wait_for(f"{text.lower()}-done")
        finished(pane, project, runs)

    pane.wait_for("one-done")
    finished(pane, project, 1)
    prompt("TWO", 2)
    [switch] = project.back().open_agents
    pane.submit(switch.command)
    pane.wait_until(lambda: "two-done" not in pane.text and "one-done" in pane.text, "the switch")
    prompt("THIRD", 3)
    assert replies_sent_with(codex, "THIRD") == ["one-done"]

    [switch] = project.back(2).open_agents
    pane.submit(switch.command)
    pane.wait_until(lambda: "third-done" not in pane.text, "the empty conversation")
    prompt("FOURTH", 4)
    assert replies_sent_with(codex, "FOURTH") == [] and len(project.sessions()) == 1
