"""The notice of what is not protected, with the real Claude Code. The model never sees it."""

from support.agent_screen import claude_screen
from support.guarded import configure, put
from support.recording import run, run_json


def test_after_setup_the_agents_own_screen_shows_it(claude, root, home):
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


def test_a_launch_and_a_send_each_say_what_is_new(claude, root, home):
    configure(home, max_file_mb=0.01)
    claude.script["HELLO"] = []
    put(root, {"film.bin": b"f" * 20_000})
    assert "turntree: film.bin" in claude.run("HELLO").stderr
    assert "film.bin" not in run("send", "HELLO").stderr
    put(root, {"more.bin": b"m" * 20_000})
    assert "turntree: more.bin" in run("send", "HELLO").stderr
    assert "safe only" not in str(claude.requests)
