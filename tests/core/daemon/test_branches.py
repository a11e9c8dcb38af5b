"""When a branch begins, and what it is called."""

import re

from support.recording import run, run_json, settled_log
from support.soundness import assert_sound
from turntree.core.api import Scope, cleanup, history, timeline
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


def two_turns(project, home):
    with ScriptedAgent(project.root, home) as agent:
        for prompt in ("one", "two"):
            with agent.turn(prompt):
                agent.bash(f"echo {prompt} > a")
    return settled_log(project, "turn")


def resumed(project, home, restoration, prompt):
    with ScriptedAgent(project.root, home, resume=restoration.resume[-1]) as agent:
        remembered = agent.prompts()
        with agent.turn(prompt):
            agent.bash("touch b")
    return remembered, settled_log(project, "turn")[-1]


def test_a_restore_that_changes_nothing_leaves_no_trace(project, root, home):
    one, two = two_turns(project, home)
    log, printed = project.log(), run("log").stdout
    assert log[-2].snapshot == two.snapshot
    assert project.restore(log[-2].id, scope=Scope.FILES).changes_nothing
    assert "Nothing was changed." in run("restore", "@", "--yes").stdout
    done = project.restore(two.id)
    assert (project.log(), project.current(), run("log").stdout) == (log, two, printed)
    assert not project.restore(log[-2].id, dry_run=True).changes_nothing  # the reply would go
    remembered, three = resumed(project, home, done, "three")
    assert (remembered, three.out_of_step, names(project)) == (["one", "two"], False, ["one"])

    # An undo that is meant for it takes back nothing else.
    project.restore(one.id)
    assert project.restore(one.id).changes_nothing
    assert project.undo().changes_nothing and (root / "a").read_text() == "one\n"
    project.undo()
    assert (root / "a").read_text() == "two\n"


def test_a_program_goes_back_to_its_state_though_no_file_differs(project):
    first = project.checkpoint(state={"epoch": 1}).checkpoint
    project.checkpoint(state={"epoch": 2})
    project.restore(first.id)
    assert project.state("@").state == {"epoch": 1}


def test_restores_in_a_row_leave_no_empty_branches(project, root, home):
    one, two = two_turns(project, home)
    start = project.log()[0]
    for target in (one, start, one):
        project.restore(target.id)
    project.undo()
    assert not (root / "a").exists()
    project.redo()
    assert (root / "a").read_text() == "one\n"
    project.restore(two.id)
    assert names(project) == ["one"]

    project.restore(two.id, scope=Scope.CONVERSATION)
    project.restore(start.id, scope=Scope.FILES)
    remembered, three = resumed(project, home, project.restore(two.id), "three")
    assert (remembered, three.branch) == (["one", "two"], "one")
    assert [each["name"] for each in run_json("branches")] == ["one"]
    assert_sound(home)


def test_work_that_is_unsaved_after_a_restore_is_kept_on_a_branch(project, root, home):
    one, two = two_turns(project, home)
    project.restore(one.id)
    (root / "a").write_text("mine")
    project.restore(two.id)
    assert [each["name"] for each in run_json("branches")] == ["one", "unnamed"]
    project.undo()
    assert (root / "a").read_text() == "mine"


def test_log_gives_a_restore_and_outside_changes_a_line_each(project, root, home):
    one, _ = two_turns(project, home)
    done = project.restore(one.id)
    (root / "notes").write_text("mine\n")
    resumed(project, home, done, "three")
    lines = [re.sub(r".*?\d\d:\d\d\S* ", "", x, count=1) for x in run("log").stdout.splitlines()]
    assert lines[5:] == [
        "turn   ‹one› two",
        '↺ Restored to the end of "one"',
        "edits  Your edits: notes 1 file +1",
        "prompt three",
        "step   Bash touch b 1 file",
        "turn   ‹three› three",
    ]
    assert done.safety[:8] in run("log").stdout and "Before" not in run("branches").stdout
    assert done.safety in [each["id"] for each in run_json("log")]
