"""Rows and diffs for what no snapshot shows, and the top bar."""

import pytest

from support.accidents import flowing, git, go_to, make_repository, work
from support.driving import SMALL, WIDE, driving
from support.guarded import configure, put
from support.recording import run
from turntree.core.model.guarded import Harm, Loss
from turntree.core.model.remarks import remarks
from turntree.styles.themes import Ink
from turntree.tui.base.glyphs import UNICODE
from turntree.tui.widgets.lines import width_of
from turntree.tui.widgets.remarks import in_a_row

STEPS = (
    "rm -rf data",
    "rm -rf node_modules",
    "git branch -D topic",
    "git commit --allow-empty -m [b]x",
)


@pytest.fixture(autouse=True)
def repository(root):
    make_repository(root)


def rows(app):
    timeline = app.main.timeline
    return "\n".join(timeline.render_line(y).text for y in range(timeline.size.height))


def top_bar(app):
    return app.text.splitlines()[0]


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["small", "wide"])
def test_steps_that_change_no_recorded_file_are_rows_in_words(project, agent, size):
    work(agent, project, *STEPS)
    with driving(project, size) as app:
        shown = rows(app)
        assert "▲ deleted data/ (" in shown and "restor" in shown
        assert "△ deleted node_modules/ (" in shown and "not saved)" in shown
        assert "▲ Deleted branch topic" in shown
        assert '± Committed "[b]x" on main' in shown


def test_the_signs_need_neither_colour_nor_unicode(home, project, agent):
    work(agent, project, *STEPS)
    home.config.write_text("[app]\nascii = true")
    with driving(project, SMALL) as app:
        assert app.text.isascii()
        for row in "! deleted data/", "^ deleted node_modules/", "! Deleted branch", "% Committed":
            assert row in rows(app)


def test_a_step_its_turn_and_a_range_list_them_and_name_the_key(project, agent):
    work(agent, project, *STEPS)
    everything = (
        "deleted data/ (3 files, 6 B), can be restored",
        "Deleted branch topic",
        "Committed",
    )
    with driving(project, SMALL) as app:

        def detail():
            app.press("3", "+")
            words = flowing(app)
            app.press("escape")
            assert "No files changed" not in words and "are the same" not in words
            return words

        words = detail()
        assert all(each in words for each in everything) and "x to take back this turn" in words
        app.press("m")
        go_to(app, "Tidy up")
        words = detail()
        assert all(each in words for each in everything) and "press r" in words
        app.press("escape", "j")
        words = detail()
        assert everything[0] in words and "x to take back this step" in words
        assert "topic" not in words.partition("Diff")[2]


def test_a_folded_turn_has_the_sign_of_its_worst_step(root, project, agent):
    work(agent, project, "git commit --allow-empty -m x", "rm -rf data", "echo two > app.py")
    with driving(project, SMALL) as app:
        app.press("z")
        (row,) = (line for line in rows(app).splitlines() if "Tidy up" in line)
        assert "▲ deleted data/ (restorable); Committed" in row


def test_the_comparison_of_forks_lists_them(sandbox, project, agent):
    work(agent, project, "true")
    run("fork", "@", "--to", sandbox / "other")
    work(agent, project, "rm -rf data")
    with driving(project) as app:
        app.press("F")
        assert "deleted data/ (3 files" in app.text and app.text.count("No files changed") == 1


def test_the_file_filter_finds_the_step_that_destroyed_it(project, agent):
    work(agent, project, *STEPS)
    with driving(project, SMALL) as app:
        app.press("/")
        app.answer("data")
        assert app.main.timeline.count == 1 and app.selected.label == "Bash rm -rf data"


@pytest.mark.parametrize("name", ["x" * 90, "資料" * 30])
def test_a_long_name_never_pushes_out_that_it_is_lost(name):
    lost = Loss(path=name, harm=Harm.DELETED, lost="over the budget")
    row = in_a_row(remarks([Loss(path="a", harm=Harm.DELETED), lost], ()), 40, Ink(), UNICODE)
    assert row[0].startswith("✗ deleted") and row[0].endswith("(lost) +1 more")
    assert width_of([row]) <= 40


def test_the_top_bar_follows_git_and_is_calm_about_rebuildable_folders(root, project):
    project.checkpoint()
    with driving(project, SMALL) as app:
        app.wait_for("1 rebuildable (W)")
        assert "git: main" in top_bar(app) and "▲" not in top_bar(app)
        git(root, "checkout", "-q", "topic")
        app.wait_for("git: topic")
        app.wait_for("± Switched to branch topic")  # which no checkpoint has yet
        git(root, "checkout", "-q", "--detach")
        app.wait_for("git: detached at")


def test_the_top_bar_warns_of_what_could_be_lost_and_a_key_says_why(root, home, project):
    configure(home, guarded_mb=1, max_file_mb=1)
    put(root, {"video.bin": bytes(3 << 20)})
    git(root, "checkout", "-qb", "feature/" + "long-name-" * 8)
    project.checkpoint()
    with driving(project, SMALL) as app:
        app.wait_for("▲ 1 unprotected (W)")
        assert "git: feature/long" in top_bar(app) and "ready" in top_bar(app)
        app.press("H")
        assert "Some files are not protected" in app.text and "All is well" not in app.text
        app.press("escape")
        app.choose("not protected")
        assert "▲ video.bin (3.0 MB) is" in app.text and "△ node_modules/" in app.text
        assert "of a 1.0 MB budget" in flowing(app)
