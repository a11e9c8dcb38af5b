"""`turntree back`: which prompt it goes to."""

import pytest

from support.recording import run, run_json
from turntree.core.api import NotFoundError, Scope
from turntree.core.demo.agent import ScriptedAgent


def write(agent, *names):
    for name in names:
        with agent.turn(f"Write {name}"):
            agent.write(name, name)


def files(root):
    return sorted(path.name for path in root.iterdir())


def prompts(project, **options):
    """What `back 1`, `back 2` and so on would take back."""
    found = []
    with pytest.raises(NotFoundError):
        while True:
            found.append(project.back(len(found) + 1, dry_run=True, **options).prompt)
    return found


def test_each_back_goes_one_prompt_further_and_undo_returns(root, home, project):
    assert "no prompt to go back to" in run("back", "--yes", status=1).stderr
    with ScriptedAgent(root, home) as agent:
        write(agent, "a", "b", "c")
    assert 'before "Write b"' in run("back", "2", "--dry-run").stdout
    assert "Only 3 prompts led here" in run("back", "9" * 30, "--yes", status=1).stderr
    assert "not in the range" in run("back", "0", status=2).stderr
    done = run_json("back", "--yes")
    assert (done["prompt"], files(root)) == ("Write c", ["a", "b"])
    assert (project.back().prompt, files(root)) == ("Write b", ["a"])
    project.undo()
    project.undo()
    assert prompts(project) == ["Write c", "Write b", "Write a"]

    with ScriptedAgent(root, home, resume=project.back(2).resume[-1]) as agent:
        write(agent, "d")
    assert prompts(project) == ["Write d", "Write a"]


def test_what_counts_as_a_prompt(root, home, project, agent):
    write(agent, "a")
    with agent.turn("Only talk"):
        pass
    with agent.turn("<task-notification>done</task-notification>"):
        agent.write("late", "late")
    with ScriptedAgent(root, home) as other:
        write(other, "b")
    assert prompts(project) == ["Write b", "Only talk", "Write a"]
    first = project.log()[0].session
    assert prompts(project, session=first) == ["Only talk", "Write a"]

    project.restore(project.back(dry_run=True).target, scope=Scope.FILES)
    assert prompts(project)[0] == "Write b"  # its conversation still has it
    agent.begin("Just sent")
    assert prompts(project)[0] == "Just sent"
