import pytest

from support.contents import numbered
from support.driving import SMALL, driving
from turntree.core.demo.agent import ScriptedAgent


@pytest.fixture
def damaged(root, home, project):
    """The cursor opens three rows below the end of the good turn."""
    with ScriptedAgent(root, home) as agent:
        with agent.turn("Write two files"):
            agent.write("a.txt", numbered(40).decode())
            agent.write("b.txt", "bee\n")
        with agent.turn("Wreck them"):
            agent.bash("rm b.txt; sed -i 's/^line 3$/x/; s/^line 30$/y/' a.txt; echo c > c.txt")
    project.settle()
    return contents(root)


def contents(root):
    return {path.name: path.read_bytes() for path in root.iterdir()}


GOOD = {"a.txt": numbered(40), "b.txt": b"bee\n"}


def test_restore_undo_and_redo(root, project, damaged):
    (root / "c.txt").write_text("mine\n")
    before = contents(root)
    with driving(project, SMALL) as app:
        app.press("k", "k", "k", "r")
        assert "writes 2 files · deletes 1 file" in app.text
        assert "you" in next(line for line in app.text.splitlines() if "c.txt" in line)
        app.press("escape")
        assert contents(root) == before
        app.press("r", "y")
        assert contents(root) == GOOD
        assert "resumes the agent" in app.text
        app.press("u")
        assert "Undo: Restore" in app.text
        assert contents(root) == GOOD
        app.press("y")
        assert contents(root) == before
        app.press("U", "y")
        assert contents(root) == GOOD
        assert app.selected == project.current()


def test_only_what_is_ticked_is_restored(root, project, damaged):
    with driving(project) as app:
        app.press("k", "k", "k", "r", "a", "y")
        assert app.messages() == ["Nothing is ticked."]
        app.press("]", "space")
        assert "only what is ticked" in app.text
        app.press("y")
        assert contents(root) == damaged | {"a.txt": numbered(40, _30="y")}


def test_ticks_typed_ahead_of_a_slow_preview_do_not_restore_everything(root, project, damaged):
    with driving(project) as app:
        app.press("k", "k", "k")
        slow = app.main.services.work.files_lock
        app.run(slow.acquire())
        app.run(app.pilot.press("r", "a", "y"))
        slow.release()
        app.wait_for("writes 2 files")
        assert "Check what is ticked" in app.messages()[0]
        assert contents(root) == damaged


def test_the_conversation_alone_leaves_the_files_and_offers_the_prompt(root, project, damaged):
    with driving(project) as app:
        app.press("k", "k", "r", "3", "y", "Y")
        assert contents(root) == damaged
        assert app.app.clipboard == "Wreck them"


def test_the_files_alone_offer_no_agent(root, project, damaged):
    with driving(project) as app:
        app.press("k", "k", "k", "r", "2", "y")
        assert contents(root) == GOOD
        assert "files changed" in app.text and "resume" not in app.text


def test_a_working_agent_blocks_a_restore_until_it_is_forced(root, project, agent):
    agent.begin("Work")
    agent.write("a.txt", "a\n")
    project.settle()
    with driving(project) as app:
        app.press("k", "r", "y")
        assert "middle of a turn" in app.messages()[0]
        assert (root / "a.txt").exists()
        app.press("F")
        assert not (root / "a.txt").exists()
