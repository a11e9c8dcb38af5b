"""How the main screen shares out terminals of different sizes."""

import re

from support.contents import numbered
from support.driving import SMALL, driving

NAMES = [f"src/module_{number:02}.py" for number in range(12)]
LONG_NAME = "a_file_with_a_name_that_is_longer_than_a_third_of_the_screen.py"


def code_lines(app):
    return len(re.findall(r"^\W*(?:\d+ +){1,2}[-+]? *(?:line|edit) \d+", app.text, re.MULTILINE))


def resize(app, *size):
    app.run(app.pilot.resize_terminal(*size))
    app.wait_until(
        lambda: app.main.detail.diff.source.height == app.main.detail.diff.size.height, size
    )


def test_the_diff_gets_the_room_and_lists_the_files_that_fit(project, agent, root):
    (root / "src").mkdir()
    (root / LONG_NAME).touch()
    for name in NAMES:
        (root / name).write_bytes(numbered(30))
    with agent.turn("Change them all"):
        agent.bash("sed -i '4,20s/line/edit/' src/*.py")
    with driving(project, SMALL) as app:
        timeline, detail = app.main.timeline, app.main.detail
        assert code_lines(app) >= 10
        assert detail.diff_frame.outer_size.height >= 16 and timeline.size.height >= 5
        assert "12 files" in app.text and NAMES[3] in app.text and "+7 more" in app.text
        app.press("enter")
        assert code_lines(app) >= 10
        app.press("enter")
        assert all(name in app.text for name in NAMES)
        app.press("enter", "escape")

        resize(app, 100, 30)
        assert code_lines(app) >= 12 and all(name in app.text for name in NAMES)
        for size in (120, 30), (200, 50), (60, 60):
            resize(app, *size)
            assert all(name in app.text for name in NAMES), size
            assert "line 3" in app.text and timeline.size.height >= 10

        resize(app, 150, 30)
        app.press("v")
        assert LONG_NAME in app.text
