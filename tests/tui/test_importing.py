import os
import time

from support.driving import SMALL, driving
from support.past import ClaudePast
from turntree.core.api.importing import import_offer
from turntree.core.demo.agent import ScriptedAgent
from turntree.tui.features.importing.controller import ImportingController


def test_the_first_start_offers_an_import_that_takes_no_keys(project, root):
    old = ClaudePast(root)
    old.add("user", "Rename the flag")
    old.use("Edit", file_path=f"{root}/flags.py", old_string="OLD_FLAG", new_string="NEW_FLAG")
    old.save()
    with driving(project, SMALL) as app:
        app.wait_for("1 earlier session")
        app.press("?")
        assert "─ Keys ─" in app.text
        app.press("escape", "O")
        app.wait_for("Rename the flag")
        assert "earlier session" not in app.text
    with driving(project) as app:
        app.press("G")
        app.wait_for("NEW_FLAG")
        assert "no file checkpoint" in app.text and "earlier session" not in app.text
        app.press("$")
        app.wait_for("claude-sonnet-4-5")
        assert "By day" in app.text and "estimate" in app.text


def test_a_late_offer_leaves_a_report_and_counts_no_new_transcript(project, root, home):
    with ScriptedAgent(root, home) as agent, agent.turn("Write"):
        agent.write("new.py", "")
    project.settle()
    old = ClaudePast(root)
    old.add("user", "Rename the flag")
    path, offered = old.save(), home.path / "import-offered"
    with driving(project, SMALL) as app:
        app.wait_for("1 earlier session")
        app.press("backspace", "y")
        app.wait_for("Next you said")
        offered.unlink()
        (controller,) = (c for c in app.main.features.values() if type(c) is ImportingController)
        app.run(ImportingController.start.__wrapped__(controller))
        assert offered.exists() and "Next you said" in app.text
    offered.unlink()
    os.utime(path, (time.time() + 3600,) * 2)
    assert import_offer(project) == 0
