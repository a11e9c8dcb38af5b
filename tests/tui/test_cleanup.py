from support.driving import driving
from support.recording import run


def test_the_palette_reaches_stats_gc_and_doctor(project, root):
    (root / "a").write_text("1")
    project.checkpoint()
    with driving(project) as app:
        app.press("H")
        app.wait_for("of its 2.0 GB budget")
        app.press("escape")
        app.choose("(stats)")
        app.wait_for("1 in 1 session")
        app.press("escape")
        app.choose("(gc)")
        app.wait_for("It would be packed")
        app.press("y")
        app.wait_for("No checkpoint was thinned")
        app.press("escape")
        app.choose("(doctor)")
        app.wait_for("All is well")
        assert "inotify" in app.text and "self-test" in app.text
        app.press("t")
        app.wait_for("Recording, restore and undo work on this disk")
        assert "with a file that no checkpoint had" in app.text


def test_the_doctor_offers_the_repair_that_needs_consent(project, sandbox):
    run("setup", "claude", "--yes")
    settings = sandbox / "home" / ".claude" / "settings.json"
    sound = settings.read_text()
    stale = sound.replace("/turntree/", "/moved/")
    settings.write_text(stale)
    with driving(project) as app:
        app.choose("(doctor)")
        app.wait_for("Press y to repair")
        assert settings.read_text() == stale
        app.press("y")
        app.wait_for("All is well")
    assert settings.read_text() == sound
