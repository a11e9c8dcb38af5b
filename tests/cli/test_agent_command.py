"""`agent-command`: the commands that are typed inside an agent."""

import json
import shutil

from support.recording import run
from turntree.core.demo.agent import ScriptedAgent


def typed(agent, *words, options=()):
    caller = ("--agent", "scripted", "--conversation", agent.id)
    reply = json.loads(run("agent-command", *caller, *options, "--", *words).stdout)
    return reply | {"text": "\n".join(reply["lines"])}


def write(agent, *names):
    with agent.turn(f"Write {names[0]}"):
        for name in names:
            agent.write(name, name)


def files(root):
    return "".join(sorted(path.name for path in root.iterdir()))


def test_what_is_confirmed_is_what_was_previewed(root, agent):
    for name in "abc":
        write(agent, name)
    asked = typed(agent, "back", options=["--can-ask"])
    assert asked["question"] and "Write c" in asked["text"] and files(root) == "abc"
    done = typed(agent, *asked["confirm"], options=["--can-ask"])
    assert files(root) == "ab" and "`/turntree undo` brings it back" in done["text"]
    again = typed(agent, *asked["confirm"], options=["--can-ask"])
    assert again["question"] and "no longer what the preview showed" in again["text"]
    assert files(root) == "ab"

    plain = ["--typed-as", "turntree"]
    assert typed(agent, "undo", options=plain)["text"].endswith("type: turntree undo --yes")
    (root / "m").write_text("Mine, saved after the preview")
    assert "delete m  changed outside the agent" in typed(agent, "undo", "--yes")["text"]
    assert files(root) == "abm"
    assert "`turntree redo` brings" in typed(agent, "undo", "-y", options=plain)["text"]
    assert files(root) == "abc"
    assert "create m" in typed(agent, "redo", "--yes")["text"] and files(root) == "abm"


def test_it_acts_for_the_calling_session_and_its_folder(root, home, agent, sandbox, monkeypatch):
    write(agent, *"abcdefghijkl")
    with ScriptedAgent(root, home) as other:
        write(other, "x")
        (root / "z").write_text("Mine")
        assert "Write x" in typed(other, "back", "--dry-run")["text"]
        with other.turn("Still at work"):
            refused = typed(agent, "back", "--yes")["text"]
            assert "in the middle of a turn" in refused and "add --force" in refused
    (gone := sandbox / "gone").mkdir()
    monkeypatch.chdir(gone)
    lines = typed(agent, "back", "-n")["lines"]
    assert lines[1] == "  delete z  changed outside the agent"
    assert "  and 6 more" in lines and any("also takes back what" in each for each in lines)
    shutil.rmtree(gone)
    assert str(root) in typed(agent, "status")["lines"][0]
    app = typed(agent, "review", options=["--can-ask"])["terminal"]
    assert str(root) in app and app[-3] == "--session" and app[-1] == "--review"
    assert f"run: turntree -C {root}\n" in typed(agent)["text"]
    monkeypatch.chdir(root)

    for words, answer in {
        "back 2": "Only 1 prompt led here in this session, not 2. `/turntree` opens the app",
        "back 0": "Cannot go back 0",
        "back 1 2": "does not take 2",
        "undo --git": "does not take --git",
        "redo": "nothing to redo",
        "\x1b[31m": "There is no `/turntree \\x1b[31m`",
        "back --help": "/turntree back [N]",
    }.items():
        assert answer in typed(agent, *words.split())["text"]
    assert files(root) == "abcdefghijklxz"
