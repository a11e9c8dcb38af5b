"""What Codex, Gemini CLI and opencode report by no hook, and what `doctor` makes of silence."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.agent_screen import ESCAPE, screen_with_prompt
from support.agents import run_to_end
from support.npm_agents import EARLIER, use_release
from support.recording import run, run_json, settled_log
from support.runs import outcomes
from turntree.core.agents.codex.trust import app_server
from turntree.core.agents.registry import adapter
from turntree.core.model.agents import NAMES
from turntree.core.model.records import Kind

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

WITHOUT_A_HOOK = ["codex-oldest", "gemini-oldest", "gemini"]


@pytest.fixture
def real(request, root):
    name, _, oldest = request.param.partition("-")
    agent = request.getfixturevalue(name)
    if oldest:
        use_release(name, EARLIER[name][0])
    return agent


def test_the_oldest_supported_releases_are_the_tested_ones():
    assert [adapter(name).oldest for name in NAMES] == [EARLIER[name][0] for name in NAMES]


@pytest.mark.parametrize("real", WITHOUT_A_HOOK, indirect=True)
def test_esc_ends_the_turn(real, root, project, latch):
    real.script["WORK"] = [[real.shell(f"touch made; {latch.command}")]]
    real.approve_hooks()
    with screen_with_prompt(real.name, "WORK") as screen:
        screen.wait_until(latch.reached, "the tool to run")
        assert outcomes(project) == ["running"]
        screen.send(ESCAPE)
        screen.wait_until(lambda: outcomes(project) == ["cancelled"], "the turn to end")
        run("restore", settled_log(project)[0].id, "--yes")
    assert not (root / "made").exists()


@pytest.mark.parametrize("real", ["codex", *WITHOUT_A_HOOK], indirect=True)
def test_a_failed_model_call_ends_the_turn(real, project):
    real.script["FAIL"] = [[{"status": 400}]]
    real.approve_hooks()
    newest = ["--model=gpt-6-sol"] if real.name == "codex" else []  # or it offers an upgrade
    with screen_with_prompt(real.name, "FAIL", *newest) as screen:
        screen.wait_until(lambda: outcomes(project) == ["failed"], "the turn to end")


def test_the_users_codex_hooks_still_load_after_setup_and_a_downgrade(codex, root):
    theirs = {"Stop": [{"hooks": [{"type": "command", "command": "touch theirs"}]}]}
    (Path.home() / ".codex/hooks.json").write_text(json.dumps({"hooks": theirs}))
    run("setup", "codex", "--yes")
    use_release("codex", EARLIER["codex"][0])
    with app_server(Path(shutil.which("codex")), os.environ, ()) as call:
        [loaded] = call("hooks/list", {})["data"]
    assert "touch theirs" in [hook["command"] for hook in loaded["hooks"]]
    assert loaded["warnings"] == loaded["errors"] == []


@pytest.mark.parametrize(
    ("real", "hooks_off"),
    [("claude", ["--bare"]), ("codex", []), ("opencode", ["--pure"])],
    indirect=["real"],
)
def test_doctor_fails_after_a_launch_that_recorded_nothing(real, project, hooks_off):
    run_to_end([real.name, *real.headless("not meant to be recorded")])
    assert run_json("doctor")["ok"]

    real.run("lost", *hooks_off)
    assert settled_log(project, Kind.PROMPT) == []
    [problem] = run_json("doctor", status=1)["problems"]
    assert problem["check"] == real.name and "nothing was recorded" in problem["message"]

    real.approve_hooks()
    real.run("recorded")
    assert run_json("doctor")["ok"]
