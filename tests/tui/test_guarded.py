"""Getting guarded files back through the previews."""

import sqlite3
from contextlib import closing

import pytest

from support.accidents import IGNORED, flowing, go_to, make_repository, work
from support.driving import SMALL, driving
from support.guarded import put
from turntree.core.model.guarded import GuardedAction, GuardedChange
from turntree.styles.themes import Ink
from turntree.tui.base.glyphs import UNICODE
from turntree.tui.widgets.diff.guarded import GuardedList, GuardedRow, GuardedTicks
from turntree.tui.widgets.pager import Canvas

DATA = {path: text for path, text in IGNORED.items() if path.startswith("data/")}
WRECK = "rm -rf data node_modules; echo theirs > notes.local; echo two > app.py"


@pytest.fixture(autouse=True)
def repository(root):
    make_repository(root)


def data(root):
    return {str(p.relative_to(root)): p.read_text() for p in root.glob("data/**/*.csv")}


def cursor_to(app, name):
    app.press("home")
    for _ in range(20):
        if app.app.screen.diff.row.text == name:
            return
        app.press("j")
    raise AssertionError(f"no row is '{name}':\n{app.text}")


def test_one_step_is_taken_back_and_undo_and_redo_say_so(root, project, agent):
    work(agent, project, "rm -rf data", "echo two > app.py")
    with driving(project, SMALL) as app:
        assert "The agent deleted data/. Select its ▲ row and press x" in app.text
        go_to(app, "rm -rf data")
        app.press("x")
        assert "Comes back: 3 guarded files" in app.text and "No files will" not in app.text
        app.press("y")
        assert data(root) == DATA and (root / "app.py").read_text() == "two\n"
        assert "Brought back 3 guarded files" in app.text and "3 files changed" in app.text
        assert "The agent deleted" not in app.text
        assert "This changed only guarded files: data/" in app.text
        app.press("u")
        assert "Is deleted: 3 guarded files" in app.text and "[" not in app.text
        app.press("y")
        assert not data(root) and "Deleted 3 guarded files" in app.text
        app.press("U", "y")
        assert data(root) == DATA and "Brought back 3" in app.text


def test_a_plain_restore_overwrites_nothing_and_names_what_it_could_not_do(root, project, agent):
    work(agent, project, WRECK)
    with driving(project, SMALL) as app:
        go_to(app, "Tidy up")
        app.press("r")
        assert "[ ] notes.local" in app.text and "To rebuild: 1 folder" in app.text
        app.press("a", "a", "y")
        assert data(root) == DATA and (root / "notes.local").read_text() == "theirs\n"
        assert "Did not restore 1 guarded file: notes.local" in app.text
        assert "Left to rebuild 1 folder: node_modules/" in app.text


@pytest.mark.parametrize("key", ["space", "O"])
def test_a_tick_overwrites_and_the_restore_is_still_whole(root, project, agent, key):
    work(agent, project, WRECK)
    with driving(project, SMALL) as app:
        go_to(app, "Tidy up")
        target = app.selected
        app.press("r")
        cursor_to(app, "notes.local")
        app.press(key)
        assert "overwrites 1 guarded" in app.text and "moves the conversation" in app.text
        app.press("2", "1", "y")
        assert (root / "notes.local").read_text() == "mine\n" and data(root) == DATA
        assert "Overwrote 1 guarded file" in app.text and "has the old conversation" in app.text
        assert project.current().id == target.id


@pytest.mark.parametrize(("label", "key"), [("Tidy up", "r"), ("rm -rf", "x")])
def test_one_guarded_file_can_be_all_that_is_taken(root, project, agent, label, key):
    work(agent, project, WRECK)
    with driving(project, SMALL) as app:
        go_to(app, label)
        app.press(key, "a", "y")
        assert app.messages() == ["Nothing is ticked."]
        app.press("O", "y")
        assert (root / "notes.local").read_text() == "mine\n"
        assert not data(root) and (root / "app.py").read_text() == "two\n"


def test_a_folder_unfolds_and_one_of_its_files_is_left_out(root, project, agent):
    put(root, {f"data/{n}.csv": "n" for n in range(20)})
    work(agent, project, "rm -rf data")
    with driving(project, SMALL) as app:
        app.press("x")
        cursor_to(app, "data/")
        app.press("enter", "j", "space")
        assert "[~] data/" in app.text and "[ ] data/0.csv" in app.text
        app.press("y")
        assert len(data(root)) == 22 and "data/0.csv" not in data(root)


def test_a_revert_with_nothing_ticked_names_the_key(root, project, agent):
    work(agent, project, "echo theirs > notes.local")
    with driving(project, SMALL) as app:
        app.press("x", "y")
        assert app.messages() == ["Nothing is ticked. O ticks the files that differ."]
        app.press("O", "y")
        assert (root / "notes.local").read_text() == "mine\n"


def test_a_revert_of_what_was_never_saved_says_so(project, agent):
    work(agent, project, "rm -rf node_modules")
    with driving(project, SMALL) as app:
        app.press("x", "y")
        assert app.messages() and "node_modules/" in app.text and "Revert" in app.text


def test_ticking_an_open_database_blocks_the_restore(root, project, agent):
    with closing(sqlite3.connect(root / "dev.db", isolation_level=None)) as database:
        database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        empty = "import sqlite3; sqlite3.connect('dev.db').executescript('DELETE FROM t')"
        work(agent, project, f'python3 -c "{empty}"')
        with driving(project, SMALL) as app:
            go_to(app, "Tidy up")
            app.press("r")
            assert "goes ahead anyway" not in flowing(app)
            app.press("O")
            assert "goes ahead anyway" in flowing(app)


@pytest.mark.parametrize("layout", ["data/{0}", "data/{1}/{0}", "cache-{1}/{0}", "{0}.local"])
def test_ten_thousand_files_take_a_few_rows_and_each_can_be_reached(layout):
    paths = [layout.format(n, n % 500) for n in range(10_000)]
    listed = GuardedList([GuardedChange(p, GuardedAction.CREATE) for p in paths], GuardedTicks())
    (block,) = listed.blocks()
    rows = list(block.rows(Canvas(Ink(), UNICODE, 78)))
    assert len(rows) <= 15
    for row in rows[1:]:
        listed.fold(row.target.group) if row.target.group else None
    targets = [row.target for row in block.rows(Canvas(Ink(), UNICODE, 78))]
    single = {t.files[0] for t in targets if isinstance(t, GuardedRow) and len(t.files) == 1}
    assert single == set(paths)
