import pytest

from support import history
from support.contents import bytes_in
from support.viewing import SMALL, WIDE, Host, press
from turntree.core.model.authors import OUTSIDE
from turntree.core.model.records import Change, Run, Status
from turntree.tui.features.history.files import FilesScreen
from turntree.tui.features.history.screens import BlameScreen, FileHistoryScreen
from turntree.tui.features.viewer.conversation import ConversationPane
from turntree.tui.features.viewer.diff import DiffPane

sizes = pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])


@pytest.fixture
def looks_right(snap_compare):
    def compare(app, size, keys=""):
        async def steps(pilot):
            await press(pilot)
            await press(pilot, *keys.split())

        return snap_compare(app, terminal_size=size, run_before=steps)

    return compare


def diff_app(stage, snapshots, selectable=False, **settings):
    pane = DiffPane(stage.project, selectable)
    return Host(pane, lambda: pane.show(*snapshots), **settings)


@sizes
def test_diff(looks_right, stage, edited, size):
    assert looks_right(diff_app(stage, edited), size)


def test_side_by_side_in_the_light_theme(looks_right, stage, edited):
    assert looks_right(diff_app(stage, edited, theme="light"), WIDE, "|")


def test_ticks_in_ascii_and_sixteen_colours(looks_right, stage, edited):
    app = diff_app(stage, edited, True, theme="ansi", ascii=True)
    assert looks_right(app, SMALL, "] ] space")


def test_unusual_changes(looks_right, stage, unusual):
    assert looks_right(diff_app(stage, unusual), (80, 70))


@sizes
def test_conversation(looks_right, stage, talk, size):
    keys = "] space [ space" if size == WIDE else ""
    pane = ConversationPane(stage.project)
    assert looks_right(Host(pane, lambda: pane.show(talk)), size, keys)


@sizes
def test_files(looks_right, stage, edited, size):
    checkpoint = stage.checkpoint(snapshot=edited[1], label="Edit src/ledger.py")
    change = {"path": "src/ledger.py", "status": Status.MODIFIED, "author": "s"}
    stage.insert(Change(checkpoint=checkpoint.id, **change))
    assert looks_right(Host(FilesScreen(stage.project, None, checkpoint)), size)


@pytest.fixture
def reworked(stage, edited):
    """A checkpoint whose file an agent changed, and then the user."""
    stage.insert(history.session("s"))
    asked = {"prompt": "Leave refunds out of the total", "created_at": history.AT}
    stage.insert(Run(id="r", session="s", task="t", state="completed", **asked))
    stage.checkpoint(snapshot=edited[0])
    step = stage.checkpoint(snapshot=edited[1], label="Edit src/ledger.py", run="r")
    ledger = bytes_in(stage.store, edited[1])["src/ledger.py"]
    by_hand = stage.checkpoint({"src/ledger.py": ledger.replace(b"0.20", b"0.21")})
    for checkpoint, author in ((step, "s"), (by_hand, OUTSIDE)):
        change = {"path": "src/ledger.py", "status": Status.MODIFIED, "author": author}
        stage.insert(Change(checkpoint=checkpoint.id, **change))
    return by_hand


@sizes
def test_blame(looks_right, stage, reworked, size):
    assert looks_right(Host(BlameScreen(stage.project, None, reworked, "src/ledger.py", 12)), size)


@sizes
def test_file_history(looks_right, stage, reworked, size):
    assert looks_right(
        Host(FileHistoryScreen(stage.project, None, reworked, "src/ledger.py")), size, "k"
    )
