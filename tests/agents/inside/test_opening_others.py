"""Launch flags, our ids and "the latest conversation", on the other agents and on an old Claude."""

import re
from pathlib import Path

import pytest

from support.agents import run_to_end
from support.npm_agents import EARLIER, use_release
from support.recording import run, run_json, settled_log
from turntree.core.agents.registry import adapter
from turntree.core.agents.syntax import Takes
from turntree.core.model.agents import NAMES
from turntree.core.model.records import Kind

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ENTRY = re.compile(r"^(?:  |      )((?:--?[\w-]+(?:, )?)+)(?: ([<\[]\S+))?(  .*|$)", re.MULTILINE)


@pytest.mark.parametrize("name", NAMES)
def test_every_option_in_the_programs_help_is_known_with_its_arity(name, request, root):
    request.getfixturevalue(name)
    done = run_to_end([name, "--help"])
    entries, known = ENTRY.findall(done.stdout + done.stderr), adapter(name).syntax.by_name
    assert len(entries) > 15
    for spellings, value, rest in entries:
        [option] = {known[each].name: known[each] for each in spellings.split(", ")}.values()
        if name in ("claude", "codex"):
            takes = {"": Takes.NOTHING, "<": Takes.ONE, "[": Takes.OPTIONAL}[value[:1]]
            assert option.takes is (Takes.MANY if "..." in value else takes), spellings
        elif kind := re.search(r"\[(boolean|string|number|array)\]", rest):
            assert (option.takes is Takes.NOTHING) == (kind[1] == "boolean"), spellings


def test_codex_goes_on_in_the_restored_thread_and_passes_no_full_access_on(
    codex, root, project, sandbox
):
    config = Path.home() / ".codex" / "config.toml"
    config.write_text(config.read_text().replace("danger-full-access", "read-only"))
    run("setup", "codex", "--yes", "--trust")
    codex.script = {marker: [[{"text": "done"}]] for marker in ("ONE", "TWO", "THREE")}
    codex.script["WRITE"] = [[codex.write("new.txt", "x")], [{"text": "done"}]]
    codex.run("ONE", "-s", "danger-full-access", "-c", "model_reasoning_effort=low")
    [first], [session] = settled_log(project, Kind.TURN), project.sessions()
    there = sandbox / "fork"
    forked = run_json("fork", session.id[:8], "--to", there)
    kept = ["--sandbox", "workspace-write", "--config", "model_reasoning_effort=low"]
    assert forked["resume"][2:-4] == kept
    said = codex.run("TWO", "resume", forked["session"][:8], cwd=sandbox).stderr
    assert "sandbox: read-only" in said and f"workdir: {there}" in said
    assert codex.markers_sent() == ["ONE", "TWO"]

    run("send", "WRITE", "--session", session.id)
    assert not (root / "new.txt").exists()
    assert project.restore(first.id).resume[2:4] == ("--sandbox", "danger-full-access")
    run_to_end(["codex", *codex.headless("THREE", *codex.latest)])
    assert codex.markers_sent() == ["ONE", "THREE"]


def test_flags_are_kept_for_a_claude_that_erases_its_command_line(claude, root, project):
    use_release("claude", EARLIER["claude"][0])
    claude.run("ONE", "--model", "sonnet")
    resume = project.restore(settled_log(project)[-1].id).resume
    assert resume[2:-2] == (
        "--model",
        "sonnet",
        "--permission-mode",
        "acceptEdits",
        "--allowedTools=Bash",
    )
