from support.driving import SMALL, driving
from support.history import seed, session
from turntree.core.api import Project
from turntree.core.model.states import SessionState


def test_choosing_filtering_renaming_and_pinning(home, root, project):
    earlier = session("earlier", title="Fix the parser", updated_at="2025-01-01T00:00:00+00:00")
    seed(home, root, [{"session": "earlier"}, {}], earlier)
    with driving(project) as app:
        app.press("1", "j")
        assert app.selected.seq == 1
        app.press("L")
        app.answer("Parser")
        app.press("*")
        assert (project.session("earlier").title, project.session("earlier").pinned) == (
            "Parser",
            True,
        )
        assert app.main.session_list.sessions[0].id == "earlier"
        app.press("/")
        app.answer("PARS")
        assert [each.id for each in app.main.session_list.sessions] == ["earlier"]
        app.press("g", "enter")
        assert (app.main.timeline.count, app.main.timeline.has_focus) == (2, True)


def test_the_filter_matches_what_rows_show_and_escape_clears_it(home, root, project):
    others = (
        session("aaaa1", title="Café für Søren", agent="codex"),
        session("bbbb2", title="STRASSE\nzwei", state=SessionState.FAILED),
        session("cccc3"),
    )
    seed(home, root, [*({"session": each.id} for each in others), {}], *others)
    with driving(project, SMALL) as app:

        def listed():
            return sorted(each.id for each in app.main.session_list.sessions)

        everything = listed()
        app.press("1")
        for words, found in {
            "CAFE soren": ["aaaa1"],
            "fu\u0308r codex": ["aaaa1"],
            "straße failed": ["bbbb2"],
            "untitled cccc": ["cccc3"],
            "bb": [],
            "files codex": ["aaaa1"],
        }.items():
            app.press("/")
            app.answer(words)
            assert listed() == found, words
        assert app.main.session_list.selected.id == app.selected.session == "aaaa1"
        app.press("escape")
        assert (listed(), app.main.focused_pane) == (everything, "sessions")
        app.press("/", *"zw")
        assert listed() == ["bbbb2"]
        app.press("enter", "/", "e", "escape")
        assert (listed(), app.main.focused_pane) == (everything, "sessions")
        app.press("/", *"zw", "enter", "enter", "escape")
        assert (listed(), app.main.focused_pane) == (everything, "timeline")


def test_opening_on_a_named_session(home, root, project):
    seed(home, root, [{"session": "earlier"}, {}], session("earlier"))
    with driving(project, session="earl") as app:
        assert app.selected.seq == 1


def test_deleting_asks_first(home, root, project):
    seed(home, root, [{"session": "earlier"}, {}], session("earlier"))
    with driving(project, session="earlier") as app:
        app.press("1", "*", "D")
        assert "is pinned" in app.messages()[0] and "cannot be undone" not in app.text
        app.press("*", "D", "escape")
        assert len(project.sessions()) == 2
        app.press("D", "y")
        assert [each.id for each in project.sessions()] == ["session"]
        assert app.selected.seq == 2


def test_opening_another_projects_session(sandbox, project):
    (other := sandbox / "elsewhere").mkdir()
    Project(other).checkpoint("over there")
    with driving(project) as app:
        app.press("1", "a", "j", "enter")
        app.wait_for("over there")
        assert app.main.services.project.root == other
