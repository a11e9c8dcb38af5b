"""What `commit` does where an agent has moved the user's work about, or used the index."""

from pathlib import Path

import pytest

from support.committing import changed_lines, pending, repository, shell  # noqa: F401
from support.recording import run
from support.repositories import git
from turntree.core.api import review
from turntree.core.model.errors import InseparableError, NothingToCommitError

pytestmark = pytest.mark.usefixtures("repository")


def test_the_users_lines_stay_theirs_when_an_agent_writes_them_again(project, agent):
    shell("echo mine >> g; echo untracked > u")
    with agent.turn("Set it aside"):
        agent.write("own", "made\n")
        agent.bash("git stash -qu")
    with agent.turn("Bring it back"):
        agent.bash("git stash pop -q")
        text = Path("g").read_text()
        agent.bash("rm g")
        agent.write("g", text.replace("line 1", "one"))
    assert "untracked" not in pending(project) and "made" in pending(project)
    project.commit()
    assert changed_lines("HEAD~", "HEAD") == ["-line 1", "+one", "+made"]

    shell("sed -i '2a my_line' f")
    with agent.turn("Move it"):
        agent.bash("sed -i /my_line/d f; echo my_line >> f")
    with pytest.raises(InseparableError, match=r"\bf\b"):
        project.commit()
    project.commit(with_mine=True)
    assert git("status", "--porcelain") == " M g\n?? u"


def test_a_file_is_absent_between_the_turns_that_delete_and_make_it(project, agent):
    with agent.turn("Delete"):
        agent.bash("rm g")
    with agent.turn("Make"):
        agent.write("g", "fresh\n")
    project.commit(by_turn=True)
    assert git("log", "-2", "--format=", "--name-status").split() == ["A", "g", "D", "g"]
    assert "Done: only git changed." in run("undo", "--yes").stdout

    for prompt, command in (("Move", "mv f h"), ("Back", "mv h f"), ("Drop", "rm f")):
        with agent.turn(prompt):
            agent.bash(command)
    project.commit()
    with agent.turn("Again"):
        agent.write("f", "again\n")
    assert [each.message for each in project.commit(by_turn=True).commits] == ["Again"]


def test_an_agents_staged_draft_gives_way_and_a_staged_rename_follows(project, agent):
    with agent.turn("Work"):
        agent.bash("seq 3 > n; echo six >> g; sed -i 's/^line 2$/draft/' f; git add n f")
        agent.bash("sed -i s/2/two/ n; sed -i s/draft/final/ f")
    shell("git mv g h")
    project.commit()
    assert git("status", "--porcelain") == "R  g -> h"
    project.undo()
    assert git("status", "--porcelain") == "MM f\nRM g -> h\nAM n"


def test_a_file_that_is_left_out_is_named_until_it_is_accepted(project, agent):
    with agent.turn("Set up"):
        agent.bash("echo A=1 > .env; echo 6 >> g")
    review.read(project)
    review.accept(project)
    assert ".env" in project.commit().warnings[0]
    with agent.turn("More"):
        agent.bash("echo 7 >> g")
    assert project.commit().warnings == ()


def test_to_change_only_a_lines_ending_does_not_take_it_over(project, agent):
    shell("printf 'a\\nb' | tee first second; git add .; git commit -qm Unended")
    shell("printf '\\nmine' >> first")
    with agent.turn("Append"):
        agent.bash("printf '\\nadded' | tee -a first second; sed -i s/1/one/ g")
    shell("printf '\\nmine' >> second; sed -i 's/$/\\r/' g")
    project.commit()
    assert changed_lines("HEAD~", "HEAD", "g") == ["-line 1", "+line one"]
    assert git("show", "HEAD:first") == git("show", "HEAD:second") == "a\nb\nadded"
    with pytest.raises(NothingToCommitError):
        project.commit()
