"""`review comment`, `comments`, `resolve` and `send`."""

from support.recording import run, run_json


def review_json(*arguments):
    return run_json("review", *arguments)


def test_commenting_listing_sending_and_resolving(agent, project, root):
    with agent.turn("Write"):
        agent.bash("mkdir src; printf '1\\n2\\n3\\n' | tee src/a.py a:b > at:10")
    first = review_json("comment", "src/a.py:2-3", "- use [b]words\x1b[31m")
    assert (first["path"], first["line"], first["last_line"]) == ("src/a.py", 2, 3)
    assert " on a:b:1." in run("review", "comment", "../a:b:1", "Colon", cwd=root / "src").stdout
    assert review_json("comment", "at:10", "Whole")["line"] is None
    assert [(c["path"], c["line"]) for c in review_json()["comments"]] == [
        ("a:b", 1),
        ("at:10", None),
        ("src/a.py", 2),
    ]

    assert "3. src/a.py:2-3\n```\n2\n3\n```\n- use" in run("review", "send", "--print").stdout
    assert project.waiting_prompts() == []
    assert "goes with your next prompt" in run("review", "send").stdout
    with agent.turn("Go on"):
        agent.edit("src/a.py", "2", "two")
    listed = run("review", "comments").stdout
    assert "src/a.py:2-3  sent\n    - use [b]words\\x1b[31m\n      -2\n      +two\n" in listed
    project.comment("a:b", "Unsent")
    assert run("review", "resolve").stdout == "Resolved 3 comments. 1 comment left.\n"


def test_bad_input_is_refused(agent, project):
    assert "no comments to send" in run("review", "send", status=1).stderr
    with agent.turn("Write"):
        agent.bash("mkdir src; echo 1 > src/a; printf '\\0' > image")
    for place, text, cause in [
        ("src/a:2", "x", "has 1 line, so it has no line 2"),
        ("src/a:3-1", "x", "in reverse"),
        ("src/a:0", "x", "numbered from 1"),
        ("src/a:one", "x", "'one' is not a line"),
        ("src/a:1", " ", "empty"),
        ("src", "x", "is a folder"),
        ("image:1", "x", "binary"),
        ("nothing:1", "x", "no recorded file 'nothing'"),
    ]:
        assert cause in run("review", "comment", place, text, status=1).stderr
    assert "no comment 'ff'" in run("review", "resolve", "ff", status=1).stderr
    assert project.comments() == ()
