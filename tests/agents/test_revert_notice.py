"""The model of each real agent is told of a revert."""

import pytest

from support.recording import run, settled_log
from turntree.core.model.agents import NAMES
from turntree.core.model.records import Kind, Role

SLOW = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=SLOW if name != "claude" else ()) for name in NAMES]
)
def test_the_next_prompt_carries_the_notice(request, name, root, project):
    real = request.getfixturevalue(name)
    real.script["ONE"] = [[real.shell("echo 1 > a; echo 2 > b")], [{"text": "done"}]]
    real.approve_hooks()
    real.run("ONE")
    [step] = settled_log(project, Kind.STEP)
    project.revert(step.id, ["a"])
    assert [path.name for path in root.iterdir()] == ["b"]

    real.run("TWO", *real.latest)
    notice = f"Revert a from step {step.id[:8]}"
    assert real.markers_sent("ONE", "TWO", notice) == ["ONE", "TWO", notice]
    said = project.messages(settled_log(project)[-1].id)
    assert [message.text for message in said if message.role is Role.PROMPT] == ["ONE", "TWO"]


def test_a_prompt_sent_by_turntree_carries_it_too(claude, project):
    claude.script["ONE"] = [[claude.shell("echo 1 > a")], [{"text": "done"}]]
    run("send", "ONE", "--allow", "Bash")
    [step] = settled_log(project, Kind.STEP)
    project.revert(step.id)
    run("send", "TWO", "--session", step.session)
    assert claude.markers_sent(f"Revert step {step.id[:8]}")
