import re

import pytest

from support.driving import SMALL, driving
from support.history import SESSION, identifier, seed, session, turns
from support.recording import kill_daemon
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.records import Change, Kind, Status
from turntree.tui.widgets.timeline import Timeline

HOSTILE = "[red]a[/] \x1b[31m\x1b]0;b\x07 \udce9"
SPELLED = r"[red]a[/] \x1b[31m\x1b]0;b\x07 \xe9"


def test_jumping_about_the_tree(home, root, project):
    seed(home, root, [{}, {}, {}, {"parent": 2}, {}])
    with driving(project) as app:
        places = [app.selected.seq]
        for keys in ("K", "K", "J down enter", "^", "@", "g", "# down enter", "j", "up"):
            app.press(*keys.split())
            places.append(app.selected.seq)
        assert places == [5, 4, 2, 4, 2, 5, 1, 3, 4, 3]


def test_folding_and_jumping_into_a_fold(home, root, project):
    seed(home, root, turns(3))
    with driving(project) as app:
        app.press("z")
        assert app.main.timeline.count == 3
        app.press("k", "right", "k")
        assert (app.main.timeline.count, app.selected.seq) == (6, 7)
        app.press("left")
        assert (app.main.timeline.count, app.selected.seq) == (3, 8)
        app.press("K")
        assert app.selected.seq == 7


def test_filters(home, root, project):
    change = Change(checkpoint=identifier(2), path="a.py", status=Status.ADDED, author=SESSION)
    seed(home, root, turns(3), change)
    with driving(project) as app:
        app.press("/")
        app.answer("*.py")
        assert (app.main.timeline.count, app.selected.seq) == (1, 2)
        app.press("t")
        app.answer("prompt")
        assert "Nothing matches" in app.text
        app.press("escape")
        assert app.main.timeline.count == 12


def test_a_parent_in_another_session_widens_the_view(home, root, project):
    seed(home, root, [{"session": "other"}, {}], session("other"))
    with driving(project) as app:
        assert app.main.timeline.count == 1
        app.press("K")
        assert (app.main.timeline.count, app.selected.seq) == (2, 1)


def test_a_long_history_opens_at_its_end_and_survives_any_size(home, root, project):
    seed(home, root, turns(500))
    with driving(project, SMALL) as app:
        assert "part_499_1" in app.text
        app.press("g", "pagedown")
        label = app.selected.label.removeprefix("Edit ")
        for size in [(1, 1), (12, 5), (200, 60), (109, 38), SMALL]:
            app.run(app.pilot.resize_terminal(*size))
            app.press("tab", "shift+tab")
        assert label in app.text


def test_the_mouse(home, root, project):
    seed(home, root, turns(1))
    with driving(project) as app:
        app.run(app.pilot.click(Timeline, offset=(9, 1)))
        assert app.selected.seq == 2
        footer = app.text.splitlines()[-1]
        app.run(app.pilot.click(offset=(footer.index("help"), app.app.size.height - 1)))
        app.wait_for("Going back")


def test_markup_and_escape_codes_stay_text(home, root, project):
    rows = [{"label": HOSTILE, "kind": kind, "session": "odd", "gap": HOSTILE} for kind in Kind]
    seed(home, root, rows, session("odd", title=HOSTILE))
    with driving(project, (250, 40)) as app:
        assert app.text.count(SPELLED) >= len(Kind) + 2
        for keys in ("# escape", "/ [ b ] enter", "escape 1 L escape", "D escape"):
            for key in keys.split():
                app.press(key)
                assert not set(app.text) & {"\x1b", "\x07", "\udce9"}
        app.press("D")
        assert "Delete '[red]a[/]" in app.text


@pytest.mark.parametrize("keys", ["", "?", "1"])
def test_ascii_mode(home, root, project, keys):
    seed(home, root, [*turns(9), {"parent": 30, "files_deleted": 1, "pinned": True}])
    home.config.write_text("[app]\nascii = true")
    with driving(project, SMALL) as app:
        app.press(*keys)
        assert app.text.isascii()


def test_following_a_live_session_from_an_empty_project(home, root, project):
    with driving(project) as app, ScriptedAgent(root, home) as agent:
        assert "Nothing has been recorded" in app.text
        agent.begin("Write a poem")
        agent.write("poem.txt", "roses are red\n")
        app.wait_for("roses are red")
        app.wait_for("recording 1 agent")
        app.press("k")
        agent.bash("echo violets >> poem.txt")
        app.wait_until(lambda: app.main.timeline.count == 3, "the new step")
        assert app.selected.kind is Kind.PROMPT
        app.press("f")
        kill_daemon(home)
        agent.finish()
        app.wait_until(lambda: app.selected.kind is Kind.TURN, "the turn's end")


def test_labelling_marking_and_taking_checkpoints(root, project):
    (root / "a.txt").write_text("first\n")
    first = project.checkpoint("start").checkpoint
    (root / "a.txt").write_text("second\n")
    with driving(project) as app:
        app.press("L")
        app.answer("good")
        app.press("=")
        app.answer("trunk")
        app.press("*", "y")
        saved = project.load(first.id)
        assert (saved.name, saved.branch, saved.pinned) == ("good", "trunk", True)
        assert app.app.clipboard == first.id
        app.press("j")
        assert "1 file changed, not in a checkpoint" in app.text
        assert "second" in app.text
        app.press("C")
        app.answer("later")
        app.wait_until(lambda: "not in a checkpoint" not in app.text, "the row to go")
        assert app.selected.label == "later"
        app.press("m", "k")
        assert f"{project.current().id[:8]} → {first.id[:8]}" in app.text


def test_a_deletion_stands_out_and_a_move_does_not(root, project, agent):
    for name in "abc":
        (root / name).write_text(f"{name}\n")
    with agent.turn("Tidy"):
        agent.bash("mv a d")
        agent.bash("mv b e; rm c")
        agent.read("d")
    project.settle()
    with driving(project) as app:
        assert re.search(r"Bash mv a d +2 files", app.text)
        assert re.search(r"Bash mv b e; rm c +✗1 -1 ", app.text)
        assert "Read d " in app.text


def test_unsaved_changes_come_into_sight_below_a_full_pane(project, root):
    for number in range(12):
        project.checkpoint(str(number))
    (root / "unsaved").touch()
    with driving(project, SMALL) as app:
        app.wait_for("not in a checkpoint yet")
