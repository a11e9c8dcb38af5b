"""`send`, with the real Claude Code and SDK."""

import os
import stat

import pytest

from support.recording import run, settled_log
from support.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS
from turntree.core.api import Response, Tokens


def usage(calls):
    return Tokens(input=calls * INPUT_TOKENS, output=calls * OUTPUT_TOKENS)


def test_each_method_continues_the_other_and_costs_are_per_turn(claude, project, root):
    claude.script = {
        "make a": [[claude.shell("echo 1 > a")], [{"text": "Made a."}]],
        "and then": [[{"text": "Second."}]],
        "at last": [[{"text": "Third."}]],
    }
    first = Response.from_json(run("send", "make a", "--allow", "Bash", "--json").stdout)
    first.save(root.parent / "first.json")
    second = project.send(
        "and then", session=Response.load(root.parent / "first.json"), method="api"
    )
    third = project.send("at last", session=first.session_id[:6])

    assert [r.text for r in (first, second, third)] == ["Made a.", "Second.", "Third."]
    assert [r.method for r in (first, second, third)] == ["cli", "api", "cli"]
    assert claude.markers_sent() == ["make a", "and then", "at last"]
    assert [r.usage for r in (first, second, third)] == [usage(2), usage(1), usage(1)]
    total = first.cost_usd + second.cost_usd + third.cost_usd
    assert total == pytest.approx(third.raw_response["total_cost_usd"]) and second.cost_usd > 0
    [session] = project.sessions()
    assert (session.state, session.turns, session.tokens) == ("idle", 3, usage(4))
    assert [c.kind for c in settled_log(project)][:3] == ["prompt", "step", "turn"]
    umask = os.umask(0o022)
    os.umask(umask)
    assert stat.S_IMODE((root / "a").stat().st_mode) == 0o666 & ~umask
