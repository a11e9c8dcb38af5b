import os

from support.contents import numbered
from support.recording import run, run_json, settled_log
from turntree.core.api import Kind


def test_credits_each_line_through_a_rename(project, agent, root):
    (root / "old").write_bytes(numbered(12))
    with agent.turn("first [bold]\x1b[2J"):
        agent.edit("old", "line 2\n", "two\n")
        os.system("sed -i 's/^line 3$/between steps/' old")
        agent.bash("mv old new; sed -i 's/^line 4$/four\\nand more/' new")
    os.system("sed -i 's/^line 5$/between turns/; /^line 1$/d' new")
    with agent.turn("second"):
        agent.edit("new", "line 6\n", "six\n")
    os.system("sed -i 's/^line 7$/just now/' new")
    one, two, three = (step.id for step in settled_log(project, Kind.STEP))
    prompt = settled_log(project, Kind.PROMPT)[1].id

    lines = run_json("blame", "new")
    first = "first [bold]\x1b[2J"
    assert [
        (x["line"], x["text"], x["origin"], x["checkpoint"], x["prompt"]) for x in lines[:8]
    ] == [
        (1, "two", "agent", one, first),
        (2, "between steps", "outside", two, None),
        (3, "four", "agent", two, first),
        (4, "and more", "agent", two, first),
        (5, "between turns", "outside", prompt, None),
        (6, "six", "agent", three, "second"),
        (7, "just now", "unsaved", None, None),
        (8, "line 8", "before", None, None),
    ]
    assert lines[0]["agent"] == "scripted"
    assert "first [bold]\\x1b[2J" in run("blame", "new").stdout
    assert [x["origin"] for x in run_json("blame", "old", "--at", one)[:3]] == [
        "before",
        "agent",
        "before",
    ]
    os.rename("new", "newer")
    assert project.blame("newer")[5].checkpoint == three


def test_an_abandoned_branch_gets_no_credit(project, agent, root):
    with agent.turn("kept"):
        agent.write("f", "a\n")
    kept = settled_log(project)[-1].id
    with agent.turn("abandoned"):
        agent.write("f", "a\nb\n")
    project.restore(kept)
    with agent.turn("again"):
        agent.write("f", "a\nb\n")
    assert [line.prompt for line in project.blame("f")] == ["kept", "again"]


def test_the_history_of_a_deleted_file(project, agent, root):
    (root / "still").write_bytes(b"\0")
    with agent.turn("work"):
        agent.write("d/a", numbered(9).decode())
        agent.bash("mv d/a d/b")
        agent.edit("d/b", "line 1", "one")
        agent.bash("rm d/b")
    assert [(x["status"], x["path"]) for x in run_json("history", "d/b")] == [
        ("added", "d/a"),
        ("renamed", "d/b"),
        ("modified", "d/b"),
        ("removed", "d/b"),
    ]
    assert "renamed from d/a" in run("history", "d/b").stdout
    assert "has not changed" in run("history", "still").stdout
    assert "No checkpoint" in run("history", "never", status=1).stderr
    for path, complaint in [("d/b", "turntree history"), ("d", "a folder"), ("still", "binary")]:
        assert complaint in run("blame", path, status=1).stderr


def test_where_nothing_is_recorded(root):
    assert "Nothing has been recorded" in run("blame", "f", status=1).stderr
