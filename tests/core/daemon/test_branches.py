"""When a branch begins, and what it is called."""

from support.recording import settled_log
from turntree.core.api import cleanup, history, timeline
from turntree.core.demo.agent import ScriptedAgent


def turn(project, home, prompt, command="echo x >> a"):
    with ScriptedAgent(project.root, home) as agent, agent.turn(prompt):
        agent.bash(command)
    return settled_log(project, "turn")[-1]


def names(project):
    return [branch.name for branch in project.branches()]


def test_a_branch_takes_its_first_prompt_and_answers_to_its_earlier_name(project, root, home):
    (root / "a").write_text("start\n")
    start = project.checkpoint().checkpoint
    assert start.branch == "main"
    first = turn(project, home, "Fix the parser")
    second = turn(project, home, "Add some tests")
    assert {each.branch for each in project.log()} == {"fix-parser"}
    assert project.load("main") == project.load("fix-parser") == second

    project.restore(first.id)
    (root / "a").write_text("start\nx\nmine\n")
    held = project.checkpoint().checkpoint
    assert held.branch == "unnamed"
    blamed = history.blame(project, "a", held)
    again = turn(project, home, "fix parser")
    assert names(project) == ["fix-parser", "fix-parser-2"]
    assert project.load("unnamed") == again
    assert [line.checkpoint for line in history.blame(project, "a", held)] == [
        line.checkpoint for line in blamed
    ]
    saved = project.checkpoint(state={}, branch="main").checkpoint
    assert (saved.parent, saved.branch) == (project.log(first.session)[-1].id, "fix-parser")


def test_a_chosen_name_is_never_changed(project, root, home):
    start = project.checkpoint().checkpoint
    project.checkpoint(branch="main")
    assert turn(project, home, "one").branch == "main"
    project.checkpoint(parent=start.id, branch="slow")
    assert turn(project, home, "two").branch == "slow"
    project.checkpoint(parent=start.id)
    timeline.rename_branch(project, "unnamed", "mine")
    assert turn(project, home, "three").branch == "mine"


def test_a_deleted_session_leaves_no_words_in_a_name(project, home):
    project.checkpoint()
    first, second = turn(project, home, "Fire Bob"), turn(project, home, "Tidy up")
    cleanup.delete_session(project, first.session)
    assert names(project) == ["tidy-up"]
    cleanup.delete_session(project, second.session)
    assert names(project) == ["main"]
