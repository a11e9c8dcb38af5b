"""After `setup`, the real Claude Code shows what is not protected, and the model never sees it."""

from support.agent_screen import claude_screen
from support.guarded import configure, put
from support.recording import run, run_json


def test_the_user_sees_it_and_the_model_does_not(claude, root, home):
    configure(home, max_file_mb=0.01)
    put(root, {"film.bin": b"f" * 20_000})
    run("setup", "--yes")
    claude.script["WORK"] = [[claude.shell("touch made")], [{"text": "work-done"}]]
    claude.script["MORE"] = [[{"text": "more-done"}]]
    with claude_screen(["claude"], "WORK") as screen:
        screen.wait_for("work-done")
        screen.submit("MORE")
        screen.wait_for("more-done")
        screen.wait_for("turntree: film.bin")
    assert "safe only" not in str(claude.requests)
    findings = run_json("doctor")["findings"]
    assert [each["verdict"] for each in findings if each["check"] == "transcripts"] == ["ok"]
