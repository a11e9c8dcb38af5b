"""In the review, a key does what the user meant, although things have changed meanwhile."""

import threading

import pytest

from support.contents import numbered
from support.driving import SMALL, driving, until
from support.repositories import commit, git
from turntree.core.api import Project, review
from turntree.core.api import commit as committing
from turntree.core.model.errors import RefusedError

JUST_CHANGED = "This has just changed. Read it, and press the key again."


@pytest.fixture(autouse=True)
def three_hunks(project, agent, root):
    git("init", "-qb", "main")
    commit(root, "a.txt", numbered(60).decode())
    with agent.turn("Spell the numbers"):
        agent.bash("sed -i 's/^line 5$/five/; s/^line 25$/tf/; s/^line 45$/ff/' a.txt")
    project.settle()


def unreviewed(root):
    return [hunk.line for file in review.read(Project(root)).files for hunk in file.hunks]


def test_no_key_decides_on_what_has_only_just_come(project, agent, root):
    with driving(project, SMALL, review=True) as app:
        app.app.REACTION_SECONDS = 3600
        with agent.turn("Shout"):
            agent.edit("a.txt", "five", "FIVE")
        app.wait_for("FIVE")
        app.press("x", "a", "v", "a", "escape", "tab", "x", "tab")
        assert app.messages() == [JUST_CHANGED] * 4
        app.press("A")
        assert app.messages() == ["Left 1 hunk that had only just come."]
        assert unreviewed(root) == [5]
        app.app.REACTION_SECONDS = 0
        app.press("]", "a")
        assert unreviewed(root) == []


def test_a_key_or_comment_for_a_hunk_that_went_does_not_reach_the_next(project, agent, root):
    with driving(project, SMALL, review=True) as app:
        app.app.REACTION_SECONDS = 3600
        state = app.app.screen.state
        app.press("c")
        with agent.turn("Take it back"):
            agent.edit("a.txt", "five", "line 5")
        app.wait_until(lambda: state.left == 2, "the edit")
        app.answer("Why five?")
        app.press("x")
        kept, refused = app.messages()
        assert "Your text is kept" in kept and refused == JUST_CHANGED
        assert unreviewed(root) == [25, 45] and not review.read(Project(root)).comments
        app.press("c")
        assert "Why five?" in app.text


def test_undo_outlasts_the_screen_but_not_an_undo_elsewhere(project, root):
    with driving(project, SMALL, review=True) as app:
        app.app.REACTION_SECONDS = 3600  # what the user's own keys change is no surprise
        app.press("v", "x", "u", "x", "u", "v", "a", "u")
        assert JUST_CHANGED not in app.messages()
        app.press("a", "x", "a", "escape", "M", "u", "u")
        assert app.messages() == [
            "Undid the acceptance of 1 hunk in a.txt.",
            "Undid the rejection of 1 hunk in a.txt.",
        ]
        assert unreviewed(root) == [25, 45]
        app.press("x", "escape")
        project.undo()
        app.press("M", "u")
        assert app.messages() == ["Nothing has been decided here."]
        assert unreviewed(root) == [25, 45]


def test_a_review_that_cannot_be_read_again_says_so(project, agent, monkeypatch):
    def refuse(*_, **__):
        raise RefusedError("The disk is full.")

    with driving(project, SMALL, review=True) as app:
        app.press("A")
        with monkeypatch.context() as broken:
            broken.setattr(review, "read", refuse)
            with agent.turn("Go on"):
                agent.write("b.txt", "new\n")
            app.wait_for("This may be out of date. The disk is full.")
        with agent.turn("And on"):
            agent.write("c.txt", "new\n")
        app.wait_for("2 hunks left")
        assert "out of date" not in app.text
        app.messages()


@pytest.mark.parametrize("key", "yY")
def test_unaccepted_changes_are_not_committed_before_their_preview(project, monkeypatch, key):
    real, widened, pressed = committing.preview, threading.Event(), threading.Event()

    def held(*arguments, **choices):
        if not choices["accepted"]:
            widened.set()
            assert pressed.wait(60)
        return real(*arguments, **choices)

    monkeypatch.setattr(committing, "preview", held)
    with driving(project, SMALL, review=True) as app:
        app.run(app.pilot.press("C"))
        app.run(until(app.pilot, widened.is_set, "the preview of everything"))
        app.run(app.pilot.press(key))
        pressed.set()
        app.wait_for("Makes 1 commit")
        assert "Nothing is accepted" in app.messages()[0]
    assert git("rev-list", "--count", "HEAD") == "1"
