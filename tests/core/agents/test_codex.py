import json
import os
import tomllib
from pathlib import Path

import pytest

from support.transcripts import codex_turn, lines, rollout
from turntree.core.agents.command_line import LaunchContext
from turntree.core.agents.registry import adapter
from turntree.core.agents.saved import SavedTranscript
from turntree.core.model.errors import AgentError
from turntree.core.model.records import Role

CODEX = adapter("codex")


def parse(*records, side_files=None):
    return CODEX.parser(None, (side_files or {}).get).feed(lines(*records), 0)


def test_the_last_tool_of_a_script_ends_with_the_scripts_output():
    def ran(n):
        item = {"type": "CommandExecution", "id": f"exec-{n}", "command": ["sh", "-lc", f"run {n}"]}
        return rollout("event_msg", "item_completed", item=item | {"exit_code": n})

    messages = parse(
        rollout("response_item", "custom_tool_call", name="exec", call_id="outer", input="js"),
        ran(0),
        ran(1),
        rollout("response_item", "custom_tool_call_output", call_id="outer", output="ok"),
    ).messages
    assert [m.text for m in messages if m.role is Role.CALL] == ["js", "run 0", "run 1"]
    first, last, outer = (message for message in messages if message.role is Role.RESULT)
    assert first.end < last.end == outer.end
    assert (first.failed, last.failed) == (False, True)


def test_an_older_rollout_counts_repeated_totals_once_and_follows_a_rollback():
    def counted(total):
        usage = {"output_tokens": 10, "total_tokens": total}
        info = {"total_token_usage": usage, "last_token_usage": usage}
        return rollout("event_msg", "token_count", info=info)

    parsed = parse(
        rollout("turn_context", model="old"),
        rollout("event_msg", "user_message", message="one"),
        *(counted(10), counted(10), rollout("event_msg", "token_count", info=None), counted(20)),
        rollout("event_msg", "user_message", message="two"),
        rollout("event_msg", "thread_rolled_back", num_turns=1),
        rollout("event_msg", "user_message", message="three"),
    )
    assert [(call.model, call.output) for call in parsed.calls] == [("old", 10)] * 2
    assert [message.follows for message in parsed.messages] == [
        None,
        None,
        parsed.messages[1].start,
    ]


def test_the_first_format_had_no_envelope():
    parsed = parse(
        {"id": "thread", "instructions": None},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": [{"text": "<environment_context>"}]},
        {"type": "message", "role": "user", "content": [{"text": "hello"}]},
        {"type": "function_call", "name": "shell", "arguments": '{"command": ["ls", "-l"]}'},
    )
    assert [message.text for message in parsed.messages] == ["hello", "ls -l"]
    assert parsed.damaged == 0


def test_a_rollout_that_continues_another_shows_and_forks_what_it_inherits(root):
    kept = lines(rollout("session_meta", id="parent"), *codex_turn(1))
    side_files = {"ancestors/parent": kept + lines(*codex_turn(2))}
    base = {"thread_id": "parent", "end_byte_offset": len(kept)}
    records = [rollout("session_meta", id="child", history_base=base), *codex_turn(3)]

    def prompts(parsed):
        return [message.text for message in parsed.messages if message.role is Role.PROMPT]

    assert prompts(parse(*records, side_files=side_files)) == ["prompt 1", "prompt 3"]
    fork = CODEX.fork(SavedTranscript("child", lines(*records), side_files), root, os.environ)
    forked = [json.loads(line) for line in fork.path.read_bytes().splitlines()]
    assert prompts(parse(*forked)) == ["prompt 1", "prompt 3"]
    assert [record["ordinal"] for record in forked] == list(range(len(forked)))
    with pytest.raises(AgentError, match="missing"):
        CODEX.fork(SavedTranscript("child", lines(*records)), root, os.environ)


def test_subagents_are_found_as_the_rollout_grows_and_on_later_days(sandbox):
    root, child, nested, lost = (f"0199aaaa-bbbb-7ccc-8ddd-{n * 12}" for n in "0123")

    def put(day, thread, *records):
        path = sandbox / "sessions/2025/10" / day / f"rollout-then-{thread}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lines(*records))
        return path

    def told(call, thread, kind="started"):
        item = {"type": "SubAgentActivity", "id": call, "kind": kind, "agent_thread_id": thread}
        return rollout("event_msg", "item_completed", item=item)

    put("03", child, told("c2", nested), told("c3", root, "interacted"), *codex_turn(1))
    put("04", nested)
    path, spawn = put("01", root, told("c0", lost)), lines(told("c1", child))
    with path.open("ab", 0) as growing:
        growing.write(b'{"agent_thread_id": torn\n' + spawn[:-9])
        assert CODEX.side_files(path) == {}
        growing.write(spawn[-9:])
    (name, file), (other, _) = CODEX.side_files(path).items()
    assert other == f"subagents/{nested}/c2"
    messages = CODEX.parser(name, bytes).feed(b"torn\n" + file.read_bytes(), 0).messages
    assert [message.subagent for message in messages] == ["c1"] * 4


def test_the_hook_survives_being_written_as_toml(root):
    hook = """'/my "odd" päth/🌳\\python' hook # turntree"""
    launch = CODEX.launch(LaunchContext(Path("/codex"), os.environ, root, hook), ["resume"])
    assert launch.argv[-1] == "resume"
    settings = tomllib.loads(
        "\n".join(word.removeprefix("--config=") for word in launch.argv[1:-1])
    )
    assert settings == json.loads(CODEX.hook_settings(hook))


def test_a_program_that_cannot_say_what_it_trusts_still_starts(root):
    launch = CODEX.launch(
        LaunchContext(Path("/bin/false"), os.environ, root, "x # turntree"), ["exec", "hi"]
    )
    assert "could not be asked" in launch.warnings[0]
