import pytest

from support.viewing import SMALL, WIDE, Host, press
from turntree.core.model import Change, Status
from turntree.tui.screens.files import FilesScreen
from turntree.tui.widgets.conversation import ConversationPane
from turntree.tui.widgets.diff import DiffPane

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
    assert looks_right(Host(FilesScreen(stage.project, checkpoint)), size)
