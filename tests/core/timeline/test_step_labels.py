"""A step's label names each tool, file and command once."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from turntree.core.agents.hook_events import ToolCall
from turntree.core.engine.recording.steps import step_label
from turntree.core.model.step_labels import without_repeats
from turntree.core.workspace.git_moves import edits_directly, names_in, runs_git


def edit(*names, tool="Edit"):
    paths = tuple(f"/p/{name}" for name in names)
    return ToolCall(None, tool, ", ".join(paths), paths)


def bash(command):
    return ToolCall(None, "Bash", command)


def label(*calls):
    return step_label(SimpleNamespace(root=Path("/p")), SimpleNamespace(calls=calls, subagent=None))


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([edit("a.py"), edit("a.py"), edit("b.py")], "Edit a.py, b.py"),
        ([edit("a.py")] * 9, "Edit a.py"),
        ([edit("a.py", tool="Write"), edit("a.py")], "Write a.py"),
        ([edit("a"), bash("make"), edit("b"), bash("make")], "Edit a, b; Bash make"),
        ([bash("make"), bash("make test")], "Bash make; make test"),
        (list(map(edit, "aabcde")), "Edit a, b, c; and 2 more"),
        ([edit("a", "b", "a", tool="apply_patch")], "apply_patch a, b"),
        ([ToolCall(None, "mcp__db__migrate")] * 2, "mcp__db__migrate"),
        ([], "Background work"),
    ],
)
def test_labels(calls, expected):
    assert label(*calls) == expected


def test_files_and_git_commands_are_still_found_in_a_label():
    edits = label(edit("a.py"), edit("b.py"))
    assert edits_directly(edits, "a.py") and edits_directly(edits, "b.py")
    mixed = label(bash("git checkout topic"), edit("a.py"), bash("make"))
    assert runs_git(mixed) and names_in(mixed) == ["topic"]


def test_a_stored_label_is_shown_without_its_repeats():
    stored = "Edit a.py; Edit a.py; Edit src/b.py; and 2 more"
    assert without_repeats(stored) == "Edit a.py, src/b.py; and 2 more"
    assert without_repeats("Bash ./a.sh; cd x; cd x") == "Bash ./a.sh; cd x; cd x"
