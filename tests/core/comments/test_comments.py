"""Comments keep their place, go to the agent once, and show its answer."""

import json
import os
import re

import pytest

from support.recording import kill_daemon, run, settled_log
from turntree.core.api import AgentError, NotFoundError, RefusedError, cleanup, comments, review
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.records import Kind
from turntree.core.model.review import NOTHING_CHANGED

CODE = "".join(f"value_{n} = {n}\n" for n in range(1, 21))


def places(project):
    return {c.text: (c.path, c.line, c.last_line, c.gone) for c in project.comments()}


def states(project):
    return {c.text: "waiting" if c.waiting else c.sent and "sent" for c in project.comments()}


def told(agent, prompt):
    return json.loads(agent.begin(prompt))["hookSpecificOutput"]["additionalContext"]


@pytest.fixture
def written(agent):
    with agent.turn("Write it"):
        agent.write("a.py", CODE)


def test_they_follow_edits_renames_and_restores(agent, project, root, home, written):
    start = project.current()
    assert project.comment("a.py", "range", line=5, last_line=6).quote == "value_5 = 5\nvalue_6 = 6"
    project.comment("a.py", "line", line=10)
    project.comment("a.py", "file")

    def expect(path, shift, gone=False):
        assert places(project) == {
            "file": (path, None, None, gone),
            "range": (path, 5 + shift, 6 + shift, gone),
            "line": (path, 10 + shift, 10 + shift, gone),
        }

    (root / "a.py").write_text("# mine\n" + CODE)
    expect("a.py", 1)
    shown = review.read(project).comments
    (root / "a.py").write_text("# unseen\n# mine\n" + CODE)
    assert shown == review.current(project).comments and [c.line for c in shown] == [None, 6, 11]
    as_shown = comments.add(project, "a.py", 2, 2, "On the line that the review showed")
    assert as_shown.quote == "value_1 = 1" and as_shown in review.current(project).comments
    comments.resolve(project, [as_shown.id])
    (root / "a.py").write_text("# mine\n" + CODE)
    with agent.turn("Rework it"):
        agent.edit("a.py", "value_10 = 10", "ten = compute()")
        agent.bash("cp a.py backup.py; sed 1d backup.py > b.py; rm a.py backup.py")
    expect("b.py", 0)
    kill_daemon(home)
    (root / "b.py").rename(root / "c.py")
    expect("c.py", 0)
    with agent.turn("Move it in two steps"):
        agent.bash("(echo x; echo y; cat c.py) > d.py")
        agent.bash("rm c.py")
    expect("d.py", 2)
    (root / "d.py").unlink()
    expect("a.py", 0, gone=True)
    assert "1. a.py (the file has been deleted)" in comments.prompt(project)
    project.restore(start.id)
    expect("a.py", 0)
    with agent.turn("Leave a stub"):
        agent.bash("mv a.py e.py; echo 'from e import *' > a.py")
    expect("e.py", 0)


def test_they_outlast_thinning_and_their_session_but_not_a_purge(project, root, home, sandbox):
    with ScriptedAgent(root, home) as agent:
        with agent.turn("Write"):
            agent.write("a.py", CODE)
            agent.write("key.txt", "hunter2hunter2\n")
            agent.write("old.txt", "swordfish\n")
            project.comment("a.py", "Kept remark", line=5)
            project.comment("key.txt", "Secret", line=1)
            project.comment("old.txt", "Renamed", line=1)
            agent.bash("(echo x; cat a.py) > b; mv b a.py; mv old.txt new.txt")
        session = project.send_comments().session
        run("export", session, "--to", sandbox / "out.bundle", "--allow-secrets", "--yes")
        cleanup.purge(project, ["key.txt", "new.txt"])
    assert states(project) == {"Kept remark": "waiting"}
    stored = b"".join(each.read_bytes() for each in home.path.glob("turntree.db*"))
    assert b"Kept remark" in stored and not re.search(rb"Renamed|Secret|\. key.txt", stored)
    project.checkpoint("Later")
    cleanup.collect(project, older_than=0)
    cleanup.delete_session(project, session)
    assert places(project) == {"Kept remark": ("a.py", 6, 6, False)}
    assert states(project) == {"Kept remark": False}

    (other := sandbox / "other").mkdir()
    elsewhere = sandbox / "other-home"
    run(
        "import",
        sandbox / "out.bundle",
        cwd=other,
        env=os.environ | {"TURNTREE_HOME": str(elsewhere)},
    )
    stored = b"".join(each.read_bytes() for each in elsewhere.glob("turntree.db*"))
    run("daemon", "stop", env=os.environ | {"TURNTREE_HOME": str(elsewhere)})
    assert b"Write" in stored and b"Kept remark" not in stored


def test_an_open_agent_gets_them_once_and_each_shows_its_answer(agent, project, root, written):
    ids = {
        text: project.comment("a.py", text, line=line).id
        for text, line in [("Rename", 3), ("Ignored", 9), ("Explain", 15), ("Dropped", 18)]
    }
    assert "with your next prompt" in comments.destination(project)
    project.send_comments()
    comments.discard(project)
    assert not any(states(project).values())
    assert project.send_comments().waiting
    with pytest.raises(RefusedError, match="Every comment"):
        project.send_comments()
    project.resolve_comments(ids["Dropped"][:8])
    project.edit_comment(ids["Explain"], "Say why")
    assert states(project) == dict.fromkeys(["Rename", "Ignored", "Say why"], "waiting")

    (root / "a.py").write_text(CODE.replace("= 9", "= 'mine'"))
    assert told(agent, "Go on").endswith(
        "Address these 3 review comments.\n\n"
        "1. a.py:3\n```\nvalue_3 = 3\n```\nRename\n\n"
        "2. a.py:9\n```\nvalue_9 = 9\n```\nIgnored\n\n"
        "3. a.py:15\n```\nvalue_15 = 15\n```\nSay why"
    )
    agent.edit("a.py", "value_3 =", "draft =")
    assert [c.answer for c in project.comments()] == ["-value_3 = 3\n+draft = 3", "", ""]
    agent.edit("a.py", "draft =", "three =")
    agent.edit("a.py", "value_15", "# Because.\nvalue_15")
    agent.edit("a.py", "value_20 = 20", "unrelated = 20")
    agent.finish()
    assert [(c.line, c.answer) for c in project.comments()] == [
        (3, "-value_3 = 3\n+three = 3"),
        (9, NOTHING_CHANGED),
        (16, "+# Because."),
    ]
    again = project.edit_comment(ids["Ignored"], "Do it")
    assert (again.sent, again.answer) == (False, "")
    assert project.resolve_comments() == [ids["Rename"], ids["Explain"]]
    assert states(project) == {"Do it": False}


def test_the_prompt_quotes_safely_and_fits(agent, project, root):
    (root / ".gitignore").write_text(".env\n")
    with agent.turn("Write"):
        agent.write("doc.md", "````sh\nls\x1b[2J\n````\n")
        agent.write(".env", "KEY=hunter2\n")
        agent.write("big.py", f"x = '{'é' * 300}'\n" * 50)
        agent.write("gone.txt", "one\n")
        agent.bash("rm gone.txt")
    project.comment("doc.md", "Fence", line=1, last_line=3)
    assert project.comment(".env", "Private", line=1).quote == ""
    project.comment("big.py", "Long", line=1, last_line=50)
    comments.add(project, "doc.md", 99, 99, "Bring it back", quote="old line", look=True)
    comments.add(project, "gone.txt", 1, 1, "Why?", quote="one", look=True)
    text = comments.prompt(project)
    assert "doc.md:1-3\n`````\n````sh\nls\\x1b[2J\n````\n`````\nFence" in text
    assert ".env:1 (a private file, so it is not quoted)\nPrivate" in text and "hunter2" not in text
    assert "doc.md:3 (on lines that were removed here)\n```\nold line\n```" in text
    assert "gone.txt (the file has been deleted)\n```\none\n```\nWhy?" in text
    assert "more lines)\nLong" in text and project.send_comments().waiting.text == text

    project.comment("doc.md", "word " * 2000)
    with pytest.raises(RefusedError, match="bytes more"):
        project.send_comments()
    assert list(states(project).values()).count(False) == 1


def test_they_go_to_the_session_that_wrote_the_lines(agent, project, root, home, written):
    [first] = project.sessions()
    with ScriptedAgent(root, home) as other:
        with other.turn("Change one line"):
            other.edit("a.py", "value_7 = 7", "seven = 7")
        second = settled_log(project, Kind.STEP)[-1].session
        project.comment("a.py", "One", line=1)
        assert first.id[:8] in comments.destination(project)
        project.comment("a.py", "Seven", line=7)
        assert second[:8] in (words := comments.destination(project)) and "1 other session" in words
        project.comment("a.py", "Two", line=2)
        assert project.send_comments().session == first.id
        project.discard(first.id)
        assert project.send_comments(session=second).session == second
        project.discard(second)
    with pytest.raises(AgentError):  # it is closed now, and a scripted agent takes no run
        project.send_comments(session=second)
    assert not any(states(project).values())
    with pytest.raises(NotFoundError):
        project.resolve_comments("zz")
