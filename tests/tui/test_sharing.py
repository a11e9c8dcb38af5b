from support.driving import SMALL, driving


def test_an_export_shows_its_secrets_and_masks_them(project, agent, sandbox):
    with agent.turn("connect to postgres://admin:hunter2@db.example"):
        pass
    project.settle()
    with driving(project, SMALL) as app:
        app.press("E")
        app.answer("../out.md")
        app.wait_for("1 possible secret will be masked")
        assert not (sandbox / "out.md").exists()
        app.press("y")
    assert "admin:*******@db" in (sandbox / "out.md").read_text()
