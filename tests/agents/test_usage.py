"""Importing what the real Claude Code wrote, and counting it as ccusage and Claude Code do."""

import json
from pathlib import Path

import pytest

from support.agents import run_to_end
from support.recording import run_json

CCUSAGE = Path(__file__).parent / "programs" / "node_modules" / ".bin" / "ccusage"


def unrecorded(claude, prompt, *more):
    arguments = claude.headless(prompt, "--output-format", "json", *more)
    return json.loads(run_to_end(["claude", *arguments]).stdout)


def test_an_imported_session_has_the_agents_own_cost_and_forks(claude, root, sandbox):
    claude.script |= {"ONE": [[claude.write(root / "a", "1\n")]], "TWO": [], "FORKED": []}
    native = unrecorded(claude, "ONE")["session_id"]
    total = unrecorded(claude, "TWO", "--resume", native)["total_cost_usd"]
    run_json("import")
    [session] = run_json("sessions")
    assert (session["cost_usd"], session["cost_estimated"]) == (pytest.approx(total), False)

    one = next(c for c in run_json("log") if c["kind"] == "turn")
    fork = run_json("fork", one["id"], "--to", sandbox / "fork")
    claude.run("FORKED", *fork["resume"][2:], cwd=sandbox / "fork")
    assert claude.markers_sent() == ["ONE", "FORKED"]
    assert run_json("import")["sessions"] == []
    assert run_json("stats", "--all")["usage"]["total"]["calls"] == len(claude.requests)


@pytest.mark.slow
def test_token_totals_equal_ccusages(claude, root):
    delegate = {"description": "help", "prompt": "SUBTASK", "subagent_type": "general-purpose"}
    claude.script |= {
        "ONE": [[{"text": "Both."}, claude.shell("touch a"), claude.shell("touch b")]],
        "TWO": [[{"tool": "Agent", "input": delegate}]],
        "SUBTASK": [[claude.shell("touch c")]],
    }
    native = unrecorded(claude, "ONE")["session_id"]
    unrecorded(claude, "TWO", "--resume", native)
    unrecorded(claude, "a fork", "--resume", native, "--fork-session")
    run_json("import")
    ours = run_json("stats")["usage"]["total"]
    theirs = json.loads(run_to_end([CCUSAGE, "daily", "--json", "--offline"]).stdout)["totals"]
    assert ours["calls"] == len(claude.requests)
    assert (ours["tokens"]["input"], ours["tokens"]["output"]) == (
        theirs["inputTokens"],
        theirs["outputTokens"],
    )
