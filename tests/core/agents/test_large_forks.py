"""A fork holds only a little of its transcript at a time, however the pieces were cut."""

import io
import json
import os
import tracemalloc

import pytest

from support.transcripts import (
    TWO_TURNS,
    claude_turn,
    codex_turn,
    gemini_turn,
    lines,
    opencode_turn,
    rollout,
)
from turntree.core.agents.opencode.sessions import SessionCopy
from turntree.core.agents.registry import adapter
from turntree.core.agents.saved import SavedTranscript, lines_of

TURNS = {
    "claude": claude_turn,
    "scripted": claude_turn,
    "codex": codex_turn,
    "gemini": gemini_turn,
    "opencode": opencode_turn,
}
COUNT, OUTPUT = 200, b"x" * 100_000


class Long:
    """20 MB, in pieces that end within lines."""

    def __init__(self, name):
        self.name = name

    def __iter__(self):
        yield lines(*TWO_TURNS.get(self.name, ()))
        for number in range(3, 3 + COUNT):
            turn = lines(*TURNS[self.name](number)).replace(b"a.txt", OUTPUT, 1)
            yield from (turn[:50_000], turn[50_000:])


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["claude", "scripted", "codex", "gemini"])
def test_a_fork_is_streamed(name, root):
    fork = adapter(name).fork
    sides = {"subagents/agent-call202.jsonl": Long(name)} if name == "claude" else {}
    made, peak = peak_of(lambda: fork(SavedTranscript("old", Long(name), sides), root, os.environ))
    for file in [made.path, *(made.path.with_suffix("") / side for side in sides)]:
        assert file.read_bytes().count(OUTPUT) == COUNT
    assert peak < 4_000_000


def test_a_codex_ancestor_is_streamed(root):
    base = {"thread_id": "parent", "end_byte_offset": sum(map(len, Long("codex")))}
    child = lines(rollout("session_meta", id="child", history_base=base), *codex_turn(0))
    saved = SavedTranscript("child", child, {"ancestors/parent": Long("codex")})
    fork = adapter("codex").fork
    made, peak = peak_of(lambda: fork(saved, root, os.environ))
    assert made.path.read_bytes().count(OUTPUT) == COUNT
    assert peak < 4_000_000


def test_an_opencode_export_is_streamed(root):
    def write():
        with open(root / "spool", "w+b") as spool, open(root / "export", "wb") as export:
            copy = SessionCopy(Long("opencode"), root, spool)
            export.writelines(copy.export())
            return sum(line.count(OUTPUT) for line in copy.journal())

    in_journal, peak = peak_of(write)
    export = (root / "export").read_bytes()
    assert in_journal == export.count(OUTPUT) == COUNT
    assert len(json.loads(export)["messages"]) == 2 * (COUNT + 2)
    assert peak < 4_000_000


def test_lines_do_not_depend_on_the_pieces():
    data = b"one\n\nthree\r\nfour"
    for size in range(1, len(data) + 1):
        pieces = [data[start : start + size] for start in range(0, len(data), size)]
        for end in [None, *range(len(data) + 2)]:
            assert list(lines_of(pieces, end)) == list(io.BytesIO(data[:end]))
