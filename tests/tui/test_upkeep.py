from support.driving import driving


def test_the_palette_reaches_stats_gc_and_doctor(project, root):
    (root / "a").write_text("1")
    project.checkpoint()
    with driving(project) as app:

        def choose(words):
            app.press(":")
            app.answer(words)

        app.press("H")
        app.wait_for("of its 2.0 GB budget")
        app.press("escape")
        choose("(stats)")
        app.wait_for("1 in 1 session")
        app.press("escape")
        choose("(gc)")
        app.wait_for("It would be packed")
        app.press("y")
        app.wait_for("No checkpoint was thinned")
        app.press("escape")
        choose("(doctor)")
        app.wait_for("All is well")
        assert "inotify" in app.text
