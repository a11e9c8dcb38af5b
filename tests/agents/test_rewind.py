"""The main job, on the real Claude Code: record, rewind by keys, continue, and go back again."""

import json

from support.agents import run_to_end
from support.driving import driving
from support.folders import picture
from support.recording import run, run_json, settled_log
from turntree.core.api import timeline


def tool(name, **arguments):
    return [{"tool": name, "input": arguments}]


def restore_by_keys(project, target):
    """Returns the agent's arguments for going on from there."""
    with driving(project) as app:
        app.press("g")
        for _ in project.log():
            if app.selected.id != target.id:
                app.press("j")
        assert app.selected.id == target.id
        app.press("r", "y")
        resume = app.main.features["restore"].report.done.resume
    assert resume[:2] == ("turntree", "claude")
    return resume[2:]


def test_three_turns_rewound_by_keys_and_both_branches_resumed(claude, project, root, sandbox):
    a, b = str(root / "a.txt"), str(root / "b.txt")
    claude.script |= {
        "TURN1": [
            tool("Write", file_path=a, content="one\n"),
            tool("Write", file_path=b, content="bee\n"),
            [{"text": "Wrote them."}],
        ],
        "TURN2": [
            tool("Read", file_path=a),
            tool("Edit", file_path=a, old_string="one", new_string="LATER2"),
            tool("Bash", command="rm b.txt"),
        ],
        "TURN3": [
            tool("Bash", command="mv a.txt c.txt"),
            tool("Bash", command="sed -i s/LATER2/LATER3/ c.txt"),
        ],
        "OTHERWAY": [tool("Bash", command="echo other > d.txt")],
        "ATTHETIP": [],
    }
    native = json.loads(claude.run("TURN1", "--output-format", "json").stdout)["session_id"]
    after_one = picture(root)
    claude.run("TURN2", "--resume", native)
    claude.run("TURN3", "--resume", native)
    after_three = picture(root)
    assert {path: data for path, (_, data) in after_three.items()} == {"c.txt": b"LATER3\n"}
    assert [c.kind for c in settled_log(project)] == ["prompt", "step", "step", "turn"] * 3
    one, _, three = settled_log(project, "turn")
    for transcript in (sandbox / "home" / ".claude" / "projects").rglob("*.jsonl"):
        transcript.unlink()

    resume = restore_by_keys(project, one)
    assert picture(root) == after_one
    claude.run("OTHERWAY", *resume)
    assert claude.markers_sent() == ["TURN1", "OTHERWAY"]
    assert "Wrote them." in claude.sent() and "LATER" not in claude.sent()
    assert settled_log(project, "prompt")[-1].parent == one.id

    resume = restore_by_keys(project, three)
    assert picture(root) == after_three
    claude.run("ATTHETIP", *resume)
    assert claude.markers_sent() == ["TURN1", "TURN2", "TURN3", "ATTHETIP"]
    assert len(project.sessions()) == 1


def test_a_step_with_parallel_calls_resumes_mid_turn(claude, project, root):
    both = [
        *tool("Bash", command="echo FIRST | tee a"),
        *tool("Bash", command="echo SECOND | tee b"),
    ]
    claude.script |= {"WORK": [both, tool("Bash", command="rm a # LATER")], "GOON": []}
    claude.run("WORK")
    step = settled_log(project, "step")[0]
    claude.run("GOON", *project.restore(step.id).resume[2:])
    assert claude.sent().count('"tool_result"') == 2 and "LATER" not in claude.sent()
    assert picture(root).keys() == {"a", "b"}


def test_a_subagents_changes_are_recorded(claude, project, root):
    delegate = tool("Agent", description="help", prompt="SUBTASK", subagent_type="general-purpose")
    claude.script |= {"DELEGATE": [delegate], "SUBTASK": [tool("Bash", command="touch made")]}
    claude.run("DELEGATE")
    # It works in the background, so the parent's turn can end first and take the change in.
    [found] = [each for each in settled_log(project) if each.files_changed]
    assert [(c.path, c.author) for c in timeline.changes(project, found.id)] == [
        ("made", found.session)
    ]
    assert [session.state for session in project.sessions()] == ["idle"]


def test_setup_records_plain_claude_and_never_twice(claude, project, root):
    claude.script["MAKE"] = [tool("Bash", command="date +%N > made")]
    run("setup", "--yes")
    run_to_end(["claude", *claude.headless("MAKE")])
    claude.run("MAKE", "--settings", '{"env": {"MINE": "1"}}')
    assert [c["kind"] for c in run_json("log")] == ["prompt", "step", "turn"] * 2


def test_rewinding_to_before_a_compaction_and_to_after_it(claude, project, root):
    claude.script |= {"EARLY": [tool("Bash", command="touch a")], "LATE": [], "NEXT": []}
    native = json.loads(claude.run("EARLY", "--output-format", "json").stdout)["session_id"]
    claude.run("/compact", "--resume", native)
    claude.run("LATE", "--resume", native)
    turns = settled_log(project, "turn")
    assert any(c.compacted for c in project.log())

    claude.run("NEXT", *project.restore(turns[0].id).resume[2:])
    assert claude.markers_sent() == ["EARLY", "NEXT"] and "/compact" not in claude.sent()
    claude.run("NEXT", *project.restore(turns[-1].id).resume[2:])
    assert claude.markers_sent("LATE", "NEXT") == ["LATE", "NEXT"] and "/compact" in claude.sent()
