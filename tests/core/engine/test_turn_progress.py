"""Which turn an interruption or an idle status ends, where the records do not say."""

import json
import os
import time
from datetime import datetime, timedelta

import pytest

from support.runs import outcomes
from support.waiting import wait_for
from turntree.core.agents.hook_events import HookType
from turntree.core.agents.parsing import Parsed, TurnEnding
from turntree.core.engine.turn_progress import TurnProgress
from turntree.core.model.records import Message, Role

BEGAN, LATER = "2026-01-05T09:00:00+00:00", "2026-01-05T09:00:01+00:00"


def is_ended_by(records):
    progress = TurnProgress(datetime.fromisoformat(BEGAN), awaited_prompt=1, cut_another_short=True)
    for start, record in enumerate(records.split(), 1):
        if record == "tool":
            progress.begin_tool(None, "call")
        elif record == "esc":
            progress.read(Parsed(endings=[TurnEnding(HookType.INTERRUPTED, start, LATER)]), True)
        else:
            said = Message(id=str(start), role=Role(record), text="", start=start, end=start + 1)
            progress.read(Parsed(messages=[said]), True)
    return progress.ending is not None


@pytest.mark.parametrize("order", ["result esc prompt", "prompt result esc"])
def test_the_esc_that_let_a_prompt_in_does_not_end_its_turn(order):
    assert not is_ended_by(order)
    assert is_ended_by(f"{order} esc")
    assert is_ended_by(f"{order} tool result esc")


def outcomes_once_idle(project, agent):
    """Report idle as Claude Code does, in the file that is named after the hook's caller."""
    status = agent.transcript.parents[2] / "sessions" / f"{os.getpid()}.json"
    status.parent.mkdir(exist_ok=True)
    now = int(time.time() * 1000) + 1
    wait_for(lambda: time.time() * 1000 > now, "a time later than any record's")
    status.write_text(json.dumps({"sessionId": agent.id, "status": "idle", "updatedAt": now}))
    assert project.settle()
    return outcomes(project)


def test_idle_between_an_esc_and_a_queued_prompt_does_not_end_the_turn(project, agent):
    agent.begin("work")
    agent.bash("touch a")
    agent.hook("UserPromptSubmit", prompt="next")
    assert outcomes_once_idle(project, agent) == ["running"]
    agent.append("user", "next")
    assert project.settle() and outcomes(project) == ["running"]
    assert outcomes_once_idle(project, agent) == ["cancelled"]


def test_a_hook_that_is_installed_twice_queues_no_prompt(project, agent):
    agent.begin("work")
    agent.hook("UserPromptSubmit", prompt="work")
    assert outcomes_once_idle(project, agent) == ["cancelled"]


def test_idle_ends_the_turn_in_the_end_if_the_queued_prompt_was_taken_back():
    progress, idle = TurnProgress(datetime.fromisoformat(BEGAN)), datetime.fromisoformat(LATER)
    progress.queue_prompt("next", idle - timedelta(seconds=0.5))
    assert not progress.is_ended_by_idle(idle, now=idle + timedelta(seconds=9))
    assert progress.is_ended_by_idle(idle, now=idle + timedelta(seconds=11))
