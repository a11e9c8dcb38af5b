"""Forks and the MCP server, with the real Claude Code."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.recording import run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.model.records import Kind

SERVERS = json.dumps({"mcpServers": {"turntree": {"command": "turntree", "args": ["mcp"]}}})
WITH_MCP = f"--mcp-config={SERVERS}", "--allowedTools=mcp__turntree"


def tool(name, **arguments):
    return [{"tool": f"mcp__turntree__{name}", "input": arguments}]


@pytest.fixture
def root(sandbox, monkeypatch):
    folder = sandbox / "my (old), [odd] project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_a_forked_agent_neither_sees_nor_edits_the_original(claude, root, project, sandbox):
    old, fork = root / "a.txt", sandbox / "fork"
    claude.script = {
        "FIRST": [[claude.write(old, "early\n")]],
        "AGAIN": [
            [{"tool": "Read", "input": {"file_path": str(old)}}],
            [claude.write(root / "intruder.txt", "x")],
            [claude.shell(f"cat '{old}'")],
            [claude.write(fork / "b.txt", "mine\n")],
        ],
    }
    claude.run("FIRST")
    made = run_json("fork", settled_log(project)[-1].id, "--to", fork)
    old.write_text("LATER-CONTENT\n")
    claude.run("AGAIN", *made["resume"][2:], "--allowedTools=Read,Edit,Write", cwd=fork)
    assert claude.markers_sent("FIRST", "AGAIN", "LATER-CONTENT") == ["FIRST", "AGAIN"]
    assert [path.name for path in root.iterdir()] == ["a.txt"]
    assert (fork / "b.txt").read_text() == "mine\n"
    assert settled_log(project)[-1].session == made["session"]


def test_the_model_marks_a_moment_and_looks_at_its_past(claude, root, project):
    (root / ".gitignore").write_text(".env\n")
    start = project.checkpoint("at the start").checkpoint.id
    (root / ".env").write_text("SECRET=hidden-value\n")
    claude.script = {
        "WORK": [
            [claude.shell("echo zebra | rev > a.txt")],
            tool("checkpoint", reason="Chose stripes"),
            tool("timeline"),
            tool("diff", old=start),
            tool("search", text="arbez", in_changes=True),
            tool("search", text="stripes"),
            tool("diff", old="nothing"),
        ]
    }
    claude.run("WORK", *WITH_MCP)
    offered = set(re.findall(r"mcp__turntree__(\w+)", json.dumps(claude.requests[0])))
    assert offered == {"checkpoint", "timeline", "diff", "search"}
    sent = claude.sent()
    for answer in ("manual: at the start", "+arbez", "added in a.txt", "label: Chose stripes"):
        assert answer in sent
    assert "no checkpoint 'nothing'" in sent and "hidden-value" not in sent

    *_, marked = settled_log(project, Kind.MANUAL)
    turn = project.current()
    assert "Chose stripes" in run("context", turn.session).stdout
    assert (marked.label, marked.run, marked.inexact) == ("Chose stripes", turn.run, False)
    assert project.messages(marked.id)[-1].text == f"Took checkpoint {marked.id[:8]}."


def test_the_model_can_ask_for_a_pause(claude, root, project):
    asks = tool("checkpoint", reason="About to drop the table", pause=True)
    claude.script = {"WORK": [asks, [claude.shell("touch dropped")]]}
    with ThreadPoolExecutor() as pool:
        working = pool.submit(claude.run, "WORK", *WITH_MCP)
        wait_for(lambda: any(c.label.startswith("Paused") for c in project.log()), "the pause")
        [session] = project.sessions()
        assert (session.state, len(claude.requests)) == ("paused", 1)
        project.resume(session.id)
        working.result()
    assert (root / "dropped").exists()


@pytest.mark.parametrize("method", ["cli", "api"])
def test_forks_that_are_sent_a_prompt_keep_to_their_own_folders(
    claude, root, project, sandbox, method
):
    claude.script = {
        "FIRST": [[claude.write(root / "a.txt", "early\n")]],
        "AGAIN": [
            [claude.write(root / "intruder.txt", "x")],
            [claude.shell("pwd > where")],
            [{"text": "Finished."}],
        ],
    }
    claude.run("FIRST")
    made = [run_json("fork", "@", "--to", sandbox / name) for name in ("left", "right")]
    (root / "a.txt").write_text("LATER-CONTENT\n")
    options = "--allow", "Write", "--allow", "Bash", "--method", method
    replies = run_json("forks", "send", "AGAIN", *options)
    assert [(r["session_id"], r["text"]) for r in replies] == [
        (fork["session"], "Finished.") for fork in made
    ]
    assert claude.markers_sent("FIRST", "AGAIN", "LATER-CONTENT") == ["FIRST", "AGAIN"]
    assert [path.name for path in root.iterdir()] == ["a.txt"]
    assert (sandbox / "left" / "where").read_text() == f"{sandbox / 'left'}\n"
    assert [list(each["files"]) for each in run_json("forks")] == [["a.txt"], ["where"], ["where"]]
