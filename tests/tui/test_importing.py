from support.driving import SMALL, driving
from support.past import ClaudePast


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
