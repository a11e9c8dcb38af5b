"""What a review lists, and what stays accepted, with the real daemon."""

import os
from pathlib import Path

import pytest

from support.contents import numbered
from support.reviewing import hunk, pending, shell
from turntree.core.api import NotFoundError, Project, RefusedError, Scope, review
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.review import reviewer
from turntree.core.model.review import Part


@pytest.fixture
def written(root, agent, project):
    (root / "f").write_bytes(numbered(40))
    with agent.turn("first"):
        agent.edit("f", "line 2\n", "two\n")
        agent.write("new", "made\n")
    with agent.turn("second"):
        agent.edit("f", "two\n", "2\n")
        agent.edit("f", "line 30\n", "")
    return {"f": ["-line 2 +2", "-line 30"], "new": ["+made"]}


def test_it_is_the_net_change_without_the_users_edits(written, project):
    shell("sed -i 's/^line 3$/mine/; 1i top' f; echo own > own")
    assert pending(project) == written
    first = hunk(project, "f")
    assert (first.prompts, first.line, len(first.checkpoints)) == (("first", "second"), 3, 2)
    assert hunk(project, "f", 1).prompts == ("second",)
    old, new = review.texts(project, review.read(project).files[0])
    assert old == b"top\n" + numbered(40).replace(b"line 3\n", b"mine\n")
    assert new == Path("f").read_bytes()
    shell("sed -i 's/^2$/my two/' f; rm new")
    assert pending(project) == {"f": ["-line 30"]}


def test_acceptance_survives_restarts_edits_renames_and_restores(written, project, agent, root):
    named = hunk(project, "f").id
    shell("sed -i '1i top' f")
    assert hunk(project, "f").id == named
    decision = review.accept(project, ["new"], [Part(named[:6])])
    assert pending(Project(root)) == {"f": ["-line 30"]}
    kept = project.checkpoint().checkpoint.id
    shell("mv f g")
    assert pending(project) == {"g": ["-line 30"]}
    with agent.turn("third"):
        agent.edit("g", "\n2\n", "\nzwei\n")
        agent.bash("mv g h; chmod +x new")
    later = {"h": ["renamed from g", "-2 +zwei", "-line 30"], "new": ["mode 644 to 755"]}
    assert pending(project) == later
    project.restore(kept)
    assert pending(project) == pending(Project(root)) == {"f": ["-line 30"]}
    project.undo()
    assert pending(project) == later
    project.restore(kept, scope=Scope.CONVERSATION)
    with agent.turn("fourth"):
        agent.say("Nothing to do.")
    assert pending(project) == later
    review.unaccept(project, decision)
    assert pending(project)["h"][1] == "-line 2 +zwei"


def test_selected_lines_and_hunks_that_have_changed(written, project, agent):
    with agent.turn("third"):
        agent.write("new", "made\none\ntwo\n")
    stale = hunk(project, "new").id
    with pytest.raises(RefusedError, match="has 3 changed lines"):
        review.accept(project, parts=[Part(stale, (3,))])
    review.accept(project, parts=[Part(stale, (0, 2))])
    assert pending(project)["new"] == ["+one"]
    with pytest.raises(NotFoundError, match="no hunk"):
        review.accept(project, parts=[Part(stale)])
    with agent.turn("unseen"):
        agent.write("later", "x\n")
    review.accept(project)
    assert pending(project) == {"later": ["+x"]}


def test_one_sessions_changes(written, project, root, home):
    (first,) = (each.id for each in project.sessions())
    with ScriptedAgent(root, home) as other, other.turn("other"):
        other.edit("f", "line 31\n", "theirs\n")
    (second,) = {each.id for each in project.sessions()} - {first}
    assert pending(project, first) == written
    assert pending(project, second) == {"f": ["-line 31 +theirs"]}
    review.accept(project, session=second)
    assert pending(project) == written


def test_git_neither_adds_to_it_nor_hides_it(root, agent, project):
    (root / "f").write_bytes(numbered(40))
    shell(
        "git init -qb main; git add .; git commit -qm one; git checkout -qb other;"
        "sed -i 's/^line 20$/upstream/' f; echo x > theirs; git add .; git commit -qm two;"
        "git checkout -q main"
    )
    with agent.turn("first"):
        agent.edit("f", "line 2\n", "two\n")
        agent.edit("f", "line 30\n", "thirty\n")
    review.accept(project, parts=[Part(hunk(project, "f").id)])
    shell("git stash -q")
    assert pending(project) == {}
    project.checkpoint()
    shell("git merge -q other")
    project.checkpoint()
    shell("git stash pop -q")
    assert pending(project) == {"f": ["-line 30 +thirty"]}
    with agent.turn("second"):
        agent.bash("git stash -q; git reset -q --hard HEAD~")
        agent.bash("git merge -q other")
        agent.bash("git stash pop -q")
        agent.bash("git commit -qam mine")
    assert pending(project)["f"] == ["-line 30 +thirty"]


def test_every_kind_of_file(root, agent, project):
    odd = os.fsdecode(b"caf\xe9") if os.uname().sysname == "Linux" else "caf\xe9"
    shell(
        "echo a > gone; echo b > same; printf 'x' > last; echo secret > hid; echo hid >.gitignore"
    )
    with agent.turn("all"):
        agent.bash(r"rm gone same .gitignore; printf '\0a' > bin; ln -s last link; touch empty")
        agent.bash(r"printf 'x\ny' > last; echo b > same; echo {} > package-lock.json")
        agent.use("Bash", {"command": "odd"}, lambda: str((root / odd).write_text("o\n")))
    assert pending(project) == {
        ".gitignore": ["-hid"],
        "bin": ["binary or huge"],
        odd: ["+o"],
        "empty": ["added file"],
        "gone": ["-a"],
        "last": ["-x +x +y"],
        "link": ["symlink"],
        "package-lock.json": ["+{}"],
    }
    assert [x.path for x in review.read(project).files if x.generated] == ["package-lock.json"]
    review.accept(project)
    assert pending(Project(root)) == {}


def test_the_cache_changes_no_result(written, project, agent, root, home, monkeypatch):
    monkeypatch.setattr(reviewer, "SAVE_AFTER", 1)
    assert pending(project) == written
    (saved,) = home.path.glob("folders/*/review.cache")
    assert b"line 2" not in saved.read_bytes()
    with agent.turn("third"):
        agent.write("new", "again\n")
    assert pending(Project(root)) == written | {"new": ["+again"]}
    saved.write_bytes(saved.read_bytes()[:40])
    assert pending(Project(root), look=False) == written | {"new": ["+again"]}


def test_an_ignored_file_that_an_agent_edits_shows_only_the_edit(root, agent, project):
    shell("echo local.cfg > .gitignore; printf 'a\nb\n' > local.cfg")
    with agent.turn("tune"):
        agent.edit("local.cfg", "b\n", "c\n")
    assert pending(project) == {"local.cfg": ["-b +c"]}


def test_two_agents_at_once_each_get_their_own_prompt(root, home, agent, project):
    with ScriptedAgent(root, home) as other, agent.turn("one"), other.turn("two"):
        agent.write("a", "1\n")
        other.write("b", "2\n")
        agent.write("c", "3\n")
    prompts = {file.path: file.hunks[0].prompts for file in review.read(project).files}
    assert prompts == {"a": ("one",), "b": ("two",), "c": ("one",)}


def test_a_late_formatter_leaves_the_agents_lines_in_the_review(root, agent, project):
    with agent.turn("write"):
        agent.write("a.py", "x=[1,2]\n")
        agent.write("b.py", "y=1\n")
        assert project.settle()
        shell("echo 'x = [1, 2]' > a.py")
    assert project.settle()
    shell("echo 'y = 1' > b.py")
    assert pending(project) == {"a.py": ["+x = [1, 2]"]}
    assert (hunk(project, "a.py").prompts, hunk(project, "a.py").uncertain) == (("write",), True)
