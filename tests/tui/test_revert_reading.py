"""Wherever a diff is shown, `x` and `P` act on what is being read."""

import pytest
from textual.events import Key

from support.accidents import go_to
from support.contents import numbered
from support.driving import SMALL, driving
from turntree.core.api.forks import fork
from turntree.core.model.scratch import Monitor

CHANGED = {"_5": "five", "_8": "line  8", "_11": "eleven", "_30": "thirty"}


@pytest.fixture
def text(project, agent, root):
    (root / "f").write_bytes(numbered(40))
    (root / "old").write_bytes(numbered(30, _1="old"))
    with agent.turn("Make changes"):
        edits = "; ".join(f"s/^line {key[1:]}$/{line}/" for key, line in CHANGED.items())
        agent.bash(f"sed -i '{edits}' f; echo 1 > new")
        agent.bash("mv old renamed; sed -i 's/^line 9$/nine/' renamed")
    with agent.turn("The last turn"):
        agent.edit("f", "line 20\n", "later\n")
    project.settle()
    return root / "f"


def without(*keys):
    return numbered(40, _20="later", **{k: line for k, line in CHANGED.items() if k not in keys})


async def type_ahead(app, *keys):
    """Keys that come at once, as over a slow link."""
    for key in keys:
        await app.app.on_event(Key(key, key))


def footer(app):
    return app.text.splitlines()[-1]


def test_in_a_diff_it_takes_the_hunk_or_file_under_the_cursor(project, root, text):
    with driving(project, SMALL) as app:
        assert "x revert turn" in footer(app)
        go_to(app, "echo 1")
        assert "x revert step" in footer(app)
        app.press("enter", "j")
        assert "x revert file" in footer(app)
        app.press("]", "]")
        assert "x revert hunk" in footer(app)
        app.press("x", "x")
        assert app.messages()[0].startswith("This is a preview")
        app.press("y")
        assert text.read_bytes() == without("_30") and (root / "new").exists()
        assert "echo 1" in app.selected.label and "x revert hunk" in footer(app)
        app.press("u", "y")
        assert text.read_bytes() == without()

        app.press("2")
        go_to(app, "echo 1")
        app.press("3", "w", "]", "x", "y")  # the change of whitespace is context here
        assert text.read_bytes() == without("_5", "_11")
        app.press("u", "y", "2")
        go_to(app, "echo 1")
        app.press("3", "w", "{", "{", "]", "]", "x", "y")
        assert text.read_bytes() == without("_8")

        app.press("2", "G")
        app.run(type_ahead(app, *"gj3jj"))
        app.press("x", "y")
        assert text.read_bytes() == without("_8") and not (root / "new").exists()
        app.press("1", "x")
        assert app.messages() == ["Choose a change first. 2 goes to the timeline."]


def test_in_a_comparison_it_takes_that_change_and_never_the_last_turn(project, root, text):
    with driving(project) as app:
        app.press("g", "m", "x")
        assert app.messages()[0].startswith("Move to another checkpoint")
        app.press("j", "j")
        assert "x revert comparison" in footer(app)
        app.press("x", "y")
        assert text.read_bytes() == without(*CHANGED)
        assert (root / "old").exists() and not (root / "new").exists()
        app.press("2", "g", "j", "j", "3", "]", "P", "y")
        assert text.read_bytes() == without("_30")
        app.press("u", "y", "u", "y")
        assert text.read_bytes() == without()

        app.press("2", "g", "j", "j", "m", "g", "3", "G", "[", "x", "y")  # from newer to older
        assert (root / "renamed").read_bytes() == numbered(30, _1="old")
        assert text.read_bytes() == without()
        app.press("2", "g", "x", "y")
        assert text.read_bytes() == without(*CHANGED) and (root / "old").exists()


def test_across_branches_and_in_unsaved_changes(project, root, text):
    project.restore(project.log()[0].id)
    text.write_bytes(numbered(40, _38="other"))
    project.checkpoint("the other way")
    with driving(project) as app:
        app.press("#")
        app.answer("The last turn")
        app.press("m", "@", "3", "]", "x", "y")
        assert text.read_bytes().startswith(numbered(12, **CHANGED))
        assert text.read_bytes().endswith(b"other\nline 39\nline 40\n")
        app.press("2", "escape", "escape")  # the report, then the mark

        saved = text.read_bytes()
        text.write_bytes(b"top\n" + saved + b"end\n")
        app.wait_for("not in a checkpoint yet")
        app.press("G", "P")
        assert "x revert unsaved" in footer(app)
        assert app.messages() == ["These changes are in the files already."]
        app.press("3", "]", "x", "y")
        assert text.read_bytes() == saved + b"end\n"
        app.press("u", "y")
        assert text.read_bytes() == b"top\n" + saved + b"end\n"


def test_in_a_files_history_and_among_forks(project, root, sandbox, text):
    with driving(project) as app:
        app.press("V", "k", "tab", "]", "]")
        assert "x revert hunk" in footer(app)
        app.press("x", "y")
        assert text.read_bytes() == without("_30")

        fork(project, "@", sandbox / "other", Monitor())
        (sandbox / "other" / "f").write_bytes(b"top\n" + without("_30") + b"end\n")
        app.press("F", "x")
        assert app.messages() == ["These changes are in other. Open turntree there to revert."]
        app.press("tab", "]", "]")
        assert "P pick hunk" in footer(app)
        app.press("P", "y")
        assert text.read_bytes() == without("_30") + b"end\n"
        app.press("F", "j", "x", "y")
        assert text.read_bytes() == without("_30")
