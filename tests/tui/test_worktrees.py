"""The app shows sessions that worked in several folders, and folders that are gone."""

import shutil

from support.driving import driving
from support.folders import shell
from turntree.core.api import Project
from turntree.core.demo.agent import ScriptedAgent

REPOSITORY = "git init -q; echo 1 > a; git add .; git commit -qm one"


def test_a_deleted_worktree_is_in_the_tree_and_is_picked_from(project, root, home):
    shell(f"{REPOSITORY}; git worktree add -q ../w; git clone -q . ../other")
    with ScriptedAgent(root, home) as agent, agent.turn("roam"):
        agent.write("../w/made.txt", "in the worktree\n")
        agent.write("../other/far.txt", "in another project\n")
    shell("git worktree remove --force ../w")
    own = project.log()
    with driving(project) as app:
        assert app.main.timeline.count == len(own) < len(project.log(own[0].session))
        app.press("F")
        app.wait_for("w deleted worktree")
        app.press("j")
        app.wait_for("in the worktree")
        app.press("P")
        app.wait_for("made.txt")
        app.press("y")
        app.wait_until((root / "made.txt").exists, "the pick")
    assert (root / "made.txt").read_text() == "in the worktree\n"

    with driving(Project(root / "../other")) as app:
        app.press("1", "g", "j")
        assert {app.selected.project} == {Project(root / "../other").current().project}
        assert app.main.timeline.count == 3


def test_a_session_whose_project_is_gone_can_be_opened(project, sandbox, home):
    (other := sandbox / "elsewhere").mkdir()
    with ScriptedAgent(other, home) as agent, agent.turn("over there"):
        agent.write("note", "still readable\n")
    assert project.settle()
    shutil.rmtree(other)
    with driving(project) as app:
        app.press("1", "a", "j", "enter")
        app.wait_for("still readable")
        app.wait_for("This folder is gone")
        assert "not in a checkpoint yet" not in app.text
