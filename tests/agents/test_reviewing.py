"""A whole review of the real Claude Code's work, by keys."""

import json
from pathlib import Path

from support.driving import SMALL, driving
from support.repositories import git
from turntree.core.api import review

FILES = [f"{name}.py" for name in "abcdefghijkl"]
TURNS = {
    "Rename the first three": FILES[0::4],
    "Rename three more": FILES[1::4],
    "Rename the next three": FILES[2::4],
    "Finish the renaming": FILES[3::4],
}
COMMENTS = ["use a constant here", "say what this counts"]
MOST_KEYS = 2


def line(name, number, state="old"):
    return f"{state}_{name[0]}_{number} = {number}"


def renamed(name, *numbers):
    """The changed lines of a patch."""
    return [text for n in numbers for text in (f"-{line(name, n)}", f"+{line(name, n, 'new')}")]


def edit(root, name, old, new):
    arguments = {"file_path": str(root / name), "old_string": old, "new_string": new}
    return {"tool": "Edit", "input": arguments}


def read(root, name):
    return [{"tool": "Read", "input": {"file_path": str(root / name)}}]


def renaming(root, claude, names):
    """Two hunks in each file: by the edit tool in the first, and by a command in the others."""
    first, *others = names
    edits = [edit(root, first, line(first, n), line(first, n, "new")) for n in (3, 27)]
    sed = "sed -e 3s/old/new/ -e 27s/old/new/"
    command = "; ".join(f"{sed} {name} > t && mv t {name}" for name in others)
    return [read(root, first), edits, [claude.shell(command)], [{"text": "Renamed."}]]


def changes(*command):
    """The lines that a git command's patch removes and adds, by file."""
    found = {}
    for text in git(*command, "-U0").splitlines():
        if text.startswith("+++ b/"):
            lines = found[text.removeprefix("+++ b/")] = []
        elif text.startswith(("+", "-")) and not text.startswith("--- "):
            lines.append(text)
    return found


def decide(app, keys, typed=""):
    """One decision, with the moves that lead to it. Typing ends with Enter."""
    assert len(keys.split()) <= MOST_KEYS
    app.press(*keys.split())
    if typed:
        app.answer(typed)


def unreviewed(project):
    return {file.path: [hunk.line for hunk in file.hunks] for file in review.read(project).files}


def test_four_turns_are_reviewed_answered_and_committed_by_turn(claude, project, root):
    for name in FILES:
        (root / name).write_text("".join(f"{line(name, n)}\n" for n in range(1, 41)))
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "Start")
    settings = Path.home() / ".claude" / "settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"permissions": {"allow": ["Edit"]}}))
    claude.script = {prompt: renaming(root, claude, names) for prompt, names in TURNS.items()}
    again = claude.shell("sed 15s/old/new/ i.py > t && mv t i.py")
    claude.script["Finish the renaming"].insert(-1, [again])
    claude.script[COMMENTS[1]] = [
        read(root, "b.py"),
        [edit(root, "b.py", "new_b_3 = 3", "new_b_3 = LIMIT")],
        [edit(root, "b.py", "new_b_27 = 27", "# retries\nnew_b_27 = 27")],
        [{"text": "Both are done."}],
    ]
    for number, prompt in enumerate(TURNS):
        claude.run(prompt, *(claude.latest if number else ()))
        if number == 1:
            with (root / "e.py").open("a") as file:
                file.write("mine = True\n")
    assert unreviewed(project) == {name: [3, 27] for name in FILES} | {"i.py": [3, 15, 27]}

    with driving(project, SMALL) as app:
        decide(app, "M")
        app.wait_for("new_a_3")
        assert "Rename the first three" in app.text
        decide(app, "] x")
        app.wait_until(lambda: "new_a_27" not in (root / "a.py").read_text(), "the rejection")
        decide(app, "c", COMMENTS[0])
        decide(app, "] c", COMMENTS[1])
        decide(app, "A")
        assert unreviewed(project) == {}
        decide(app, "s")
        app.wait_until(lambda: project.sessions()[0].turns == 5, "the agent's answer")
        app.wait_until(lambda: project.sessions()[0].state == "idle", "the end of its turn")
        app.wait_for("2 hunks left")
        decide(app, "]")
        assert "new_b_3 = LIMIT" in app.text and COMMENTS[0] in app.text

        told = claude.sent()
        told = told[told.rindex("Renamed.") :]
        for words in ("b.py:3", "new_b_3 = 3", "b.py:27", "new_b_27 = 27", *COMMENTS):
            assert words in told
        assert "eject" in told and "a.py" in told and "d.py" not in told
        assert unreviewed(project) == {"b.py": [3, 27]}
        answers = [comment.answer for comment in review.read(project).comments]
        assert "+new_b_3 = LIMIT" in answers[0] and "+# retries" in answers[1]

        decide(app, "C Y")
        assert "Made 4 commits on main. u undoes it." in app.messages()
        assert unreviewed(project) == {"b.py": [3, 27]}

    expected = [{name: renamed(name, 3, 27) for name in names} for names in TURNS.values()]
    expected[0]["a.py"] = renamed("a.py", 3)
    expected[3]["i.py"] = renamed("i.py", 15)
    commits = git("rev-list", "--reverse", "HEAD").split()[1:]
    assert [changes("show", "--format=", commit) for commit in commits] == expected
    assert [git("show", "-s", "--format=%s", commit) for commit in commits] == list(TURNS)
    assert changes("diff") == {
        "b.py": ["-new_b_3 = 3", "+new_b_3 = LIMIT", "+# retries"],
        "e.py": ["+mine = True"],
    }
    assert changes("diff", "--cached") == {}
