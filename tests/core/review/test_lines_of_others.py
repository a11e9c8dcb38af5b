"""Telling an agent's lines from git's, an editor's and another session's."""

from pathlib import Path

import pytest

from support.contents import numbered
from support.reviewing import hunk, pending, shell
from turntree.core.api import RefusedError
from turntree.core.demo.agent import ScriptedAgent


@pytest.fixture
def upstream(root):
    """A branch `up` that changes f, renames g and adds t."""
    (root / "f").write_bytes(numbered(40))
    (root / "g").write_bytes(numbered(10))
    shell(
        "export GIT_COMMITTER_DATE=2020-01-01T00:00:00;"
        "git init -qb main; git add .; git commit -qm one; git checkout -qb up;"
        "sed -i '/^line 20$/d; s/^line 25$/upstream/' f; echo theirs > t; git mv g moved;"
        "git add .; git commit -qm two; git checkout -q main"
    )


def test_gits_share_of_a_command_is_left_out(upstream, agent, project):
    with agent.turn("update"):
        agent.edit("g", "line 3\n", "three\n")
        agent.bash(
            "git stash -q; git merge -q up; git stash pop -q;"
            "echo more >>t; sed -i 's/line 26/beside/' f"
        )
    expected = {"f": ["-line 26 +beside"], "moved": ["-line 3 +three"], "t": ["+more"]}
    assert pending(project) == expected
    project.reject()
    shell("git diff --exit-code up")


def test_discarding_uncommitted_work_is_the_agents_change(upstream, agent, project):
    shell("sed -i 's/^line 3$/mine/; 6d' f g")
    before = Path("f").read_text()
    with agent.turn("tidy"):
        agent.bash("git stash -q")
        agent.bash("git stash pop -q")
        agent.bash("git checkout -- f")
    assert pending(project) == {"f": ["-mine +line 3 +line 6"]}
    project.reject()
    assert Path("f").read_text() == before


def test_what_was_accepted_stays_so_when_the_agent_merges_its_branch(upstream, agent, project):
    with agent.turn("write"):
        agent.bash("git checkout -q up; git checkout -qb topic main")
        agent.bash("sed -i 's/^line 2$/two/; 10d; s/^line 35$/open/' f; echo new > n")
        agent.bash("git add .; git commit -qm topic")
    project.accept("n", hunks=[hunk(project, "f", n).id for n in (0, 1)])
    for branch in ("main", "up"):
        with agent.turn("merge"):
            agent.bash(f"git checkout -q {branch}")
            agent.bash("git merge -q --no-edit topic")
        assert pending(project) == {"f": ["-line 35 +open"]}
        assert hunk(project, "f").prompts == ("write",)


def test_an_editor_that_ends_and_trims_lines_takes_none_over(root, agent, project):
    shell(r"seq 5 > crlf; printf 'a \nb\n' > trimmed; echo 'x ' > undone")
    with agent.turn("write"):
        agent.write("new", "one\ntwo")
        agent.write("crlf", "1\ntwo\n3\n5\n")
        agent.write("trimmed", "a \nb\nc \n")
        agent.write("undone", "x\n")
    shell(r"echo >> new; sed -i 's/$/\r/' crlf; sed -i 's/ $//' trimmed; printf 'x \ny\n' > undone")
    with agent.turn("remove"):
        agent.bash("sed -i 1d trimmed")
    assert pending(project) == {
        "crlf": ["-2 +two -4"],
        "new": ["+one +two"],
        "trimmed": ["-a +c"],
    }
    project.reject()
    assert {each.name: each.read_bytes() for each in root.iterdir()} == {
        "crlf": b"1\r\n2\r\n3\r\n4\r\n5\r\n",
        "trimmed": b"a\nb\n",
        "undone": b"x \ny\n",
    }


def test_moving_a_block_or_editing_around_a_deletion_hides_neither(root, agent, project):
    (root / "f").write_bytes(numbered(20))
    (root / "g").write_text("one\ntwo\nthree\nfour\n")
    with agent.turn("write"):
        agent.edit("f", "line 2\n", "line 2\nfirst\nsecond\n")
        agent.write("g", "one\nfour\n")
    shell(r"sed -i '3,4d; s/^line 15$/&\nfirst\nsecond/; s/^line 8$/mine/' f")
    (root / "g").write_text("ONE\nFOUR\n")
    assert pending(project) == {"f": ["+first +second"], "g": ["-two -three"]}
    project.reject()
    assert (root / "g").read_text() == "ONE\ntwo\nthree\nFOUR\n"
    assert (root / "f").read_bytes() == numbered(20).replace(b"line 8\n", b"mine\n")


def test_one_sessions_hunk_stays_where_another_has_rewritten_it(root, home, agent, project):
    (root / "f").write_bytes(numbered(40))
    with agent.turn("first"):
        agent.bash(r"sed -i 's/^line 2$/a/; s/^line 15$/&\nb\nc/; s/^line 30$/d/' f")
    (first,) = hunk(project, "f").sessions
    with ScriptedAgent(root, home) as other, other.turn("second"):
        other.bash("sed -i 's/^a$/A/; s/^b$/B/; s/^line 31$/beside/' f")
    assert len(project.reject(session=first).kept) == 2
    assert pending(project) == {"f": ["-line 2 +A", "+B +c", "-line 31 +beside"]}
    with pytest.raises(RefusedError, match="another session has rewritten"):
        project.reject(session=first)
    project.reject()
    assert (root / "f").read_bytes() == numbered(40)
