from support.contents import Link
from support.viewing import Host, drive, press, text_of, under_cursor
from turntree.tui.features.history.files import FilesScreen

FILES = {"a/deep/x.py": "x = 1\ny = 2\n", "a/y.bin": b"\0" * 2000, "link": Link("a"), "z": ""}


def test_walks_the_tree_and_reads_files(stage):
    screen = FilesScreen(stage.project, None, stage.checkpoint(FILES))

    async def steps(pilot):
        await press(pilot, "enter", "j", "l", "j", "enter", "j")
        assert under_cursor(screen.view) == "2 y = 2"
        for keys, shown in [
            ("h j", "A binary file: 2.0 KB"),
            ("j", "symlink to a"),
            ("j", "empty"),
        ]:
            await press(pilot, *keys.split())
            assert shown in text_of(screen.view)
        await press(pilot, "escape")
        assert pilot.app.screen is not screen

    drive(Host(screen), steps)


def test_goes_to_a_file_by_name(stage):
    screen = FilesScreen(stage.project, None, stage.checkpoint(FILES))

    async def steps(pilot):
        await press(pilot, "f", *"X.PY", "enter")
        assert screen.files.item.path == "a/deep/x.py"
        assert "x = 1" in text_of(screen.view)

    drive(Host(screen), steps)
