import subprocess

import pytest

from support.driving import SMALL, WIDE, driving, press, settle
from support.recording import run
from support.story import record_story
from turntree.core.api import Project
from turntree.core.api.demo import TROUBLE
from turntree.core.api.forks import fork
from turntree.core.model.scratch import Monitor
from turntree.tui.base import formats
from turntree.tui.shell.app import TurntreeApp

sizes = pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])


def test_a_newcomer_reviews_the_demo_gets_its_data_back_and_reverts_its_bug(sandbox):
    bakery = run("demo", "--keep", sandbox / "demo").stdout.strip()
    with driving(Project(bakery), failure=TROUBLE) as app:
        assert "Press M to review it." in app.text
        app.press("M")
        for shown in ("Tidy up money.py", "Add a linter", "uv.lock", "6 hunks left"):
            assert shown in app.text
        app.press("G")
        assert "A long name pushes the price off." in app.text and "answered" in app.text
        app.press("escape")
        assert "to review it" not in app.text
        assert "deleted data/. Select its ▲ row and press x to get it back." in app.text
        app.press("k", "x", "y")
        assert len(list((sandbox / "demo/bakery/data").iterdir())) == 3
        assert "to get it back" not in app.text and TROUBLE in app.text
        app.press("B")
        app.wait_for("python3 -m unittest")
        app.press("enter")
        app.wait_for("first bad")
        assert app.selected.label == "Edit money.py" and "✓ pass" in app.text
        app.press("enter", "y")
        app.wait_until(lambda: "first bad" not in app.text, "the marks to go")
        app.press("M", "C", "Y")
        assert "Made 1 commit on main. u undoes it." in app.messages()
    subprocess.run(["python3", "-m", "unittest"], cwd=bakery, check=True)


def test_search_leads_to_a_checkpoint_which_is_forked_checked_and_picked(root, home, sandbox):
    with driving(record_story(root, home)) as app:
        app.press("S", "tab", *'f"H', "enter")
        app.wait_until(lambda: app.selected.label == "Edit greet.py", "the step")
        app.press("F")
        app.wait_for("../project-fork-1")
        app.press("enter")
        app.wait_for("unchecked")
        (sandbox / "project-fork-1" / "better.txt").write_text("yes\n")
        app.press("escape", "F", "c")
        app.answer("ls be*")
        app.wait_for("✗ exit 2")
        assert "✓ pass" in app.text
        app.press("P", "y")
        app.wait_until((root / "better.txt").exists, "the pick")


def test_a_forks_request_for_permission_is_answered_where_it_was_sent(project, claude, sandbox):
    claude.script = {"go on": [[claude.shell("touch made")], [{"text": "Done."}]]}
    project.checkpoint()
    fork(project, "@", sandbox / "warm", Monitor())
    with driving(project, SMALL) as app:
        app.press("F", "s", *"go on", "down", *"Edit", "enter")
        app.wait_for("warm waits for permission: Bash touch made")
        app.press("i")
        app.wait_for("asks to use Bash")
        app.press("y")
        app.wait_for("A made")
        app.wait_for("1 turn")
    assert not (project.root / "made").exists()


@sizes
@pytest.mark.parametrize("screen", ["search", "bisect", "forks"])
def test_looks(snap_compare, root, home, sandbox, monkeypatch, screen, size):
    monkeypatch.setattr(formats, "_local", lambda at: formats.datetime(2025, 3, 4, 9, 30))
    project = record_story(root, home)
    for name in ("plain", "warm") if screen == "forks" else ():
        fork(project, "@", sandbox / name, Monitor())
        (sandbox / name / "greet.py").write_text(f'def greet(name):\n    return "{name}"\n')
    keys = {"search": "S g r e e t", "bisect": "B l s space s c * enter", "forks": "F"}[screen]

    async def steps(pilot):
        await settle(pilot)
        await press(pilot, *keys.split())

    assert snap_compare(TurntreeApp(project), terminal_size=size, run_before=steps)
