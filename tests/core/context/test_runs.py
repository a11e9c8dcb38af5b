import json

import pytest

from support.history import execute
from support.past import ClaudePast
from support.recording import run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.agents.hook_events import ToolKind
from turntree.core.agents.registry import adapter
from turntree.core.agents.tools import meaning_of
from turntree.core.api.access import access
from turntree.core.api.context import session_context
from turntree.core.db.runs import started_runs
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.context.aggregate import add_runs, compact_run, size_warnings
from turntree.core.features.context.encoding import encode
from turntree.core.features.context.prompt import prompt_for
from turntree.core.features.context.requests import StoreContexts
from turntree.core.features.context.runs import read_run
from turntree.core.model.context import Command, FileAccess, RunContext, RunStatus, SessionContext
from turntree.core.model.encoded import RunRecord
from turntree.core.model.records import Kind


def contexts(project):
    access(project).call(StoreContexts())
    reader = access(project).reader
    return [read_run(reader, each).context for each in started_runs(reader, latest(project))]


def latest(project):
    return settled_log(project, Kind.PROMPT)[-1].session


def test_a_run_keeps_what_its_tools_did(project, root, agent):
    (root / "old.txt").write_text("old")
    with agent.turn("Tidy up"):
        agent.use("ExitPlanMode", {"plan": "Rename, then edit"}, str)
        agent.use("Grep", {"pattern": "TODO"}, str)
        agent.read("old.txt")
        (root / "mine.txt").write_text("the user's own")
        agent.bash("mv old.txt new.txt")
        agent.use("mcp__turntree__checkpoint", {"reason": "Before the risky part"}, str)
        agent.edit("new.txt", "old", "new")

    [kept] = contexts(project)

    assert (kept.version, kept.agent_type, kept.status) == ("1.0", "scripted", "complete")
    assert kept.started_at < kept.files_accessed[0].timestamp < kept.completed_at
    assert kept.duration > 0 and kept.task_id
    accessed = [(each.path, each.operation) for each in kept.files_accessed]
    assert accessed == [("old.txt", "read"), ("new.txt", "edit")]
    assert sorted(kept.files_modified) == ["new.txt", "old.txt"]
    assert [(c.command, bool(c.timestamp)) for c in kept.commands_executed] == [
        ("mv old.txt new.txt", True)
    ]
    assert kept.searches == ("TODO",)
    assert kept.key_decisions == ("Rename, then edit", "Before the risky part")
    assert (sum(kept.tools_used.values()), kept.tools_used["Bash"]) == (6, 1)
    assert (kept.last_activity, kept.turn_count) == ("Edit new.txt", 7)
    used = project.session(kept.deployed_id).tokens
    assert kept.total_tokens == used.input + used.output


def test_it_is_stored_as_tools_are_called_and_stopping_keeps_it(project, agent):
    agent.begin("First")
    agent.write("a.txt", "a")
    reader = access(project).reader
    wait_for(lambda: any(b"a.txt" in each.data for each in reader.all(RunRecord)))
    assert [each.status for each in contexts(project)] == ["running"]
    agent.hook("Interrupt")
    agent.begin("Second")
    agent.write("b.txt", "b")
    agent.hook("StopFailure", error="Overloaded")

    assert [(c.status, c.files_modified, c.tools_used) for c in contexts(project)] == [
        ("stopped", ("a.txt",), {"Write": 1}),
        ("failed", ("b.txt",), {"Write": 1}),
    ]
    assert "The cause: Overloaded" in session_context(project, latest(project)).context_prompt


def test_the_command_prints_the_aggregate(project, agent):
    with agent.turn("One"):
        agent.bash("printf x > \"$(printf 'caf\\351')\"")
    with agent.turn("Two \x1b[31m"):
        agent.write("b.txt", "b")
    agent.begin("Three")
    agent.read("b.txt")
    *_, last = found = contexts(project)

    reply = run_json("context", last.deployed_id[:6])

    assert (reply["hasContext"], reply["source"]) == (True, "cli")
    assert reply["lastRun"] == {"runId": last.run_id, "completedAt": None}
    assert reply["summary"] == {
        "tasksCompleted": ["One", "Two \x1b[31m"],
        "currentTask": "Three",
        "filesModified": ["b.txt", "caf\udce9"],
        "filesRead": ["b.txt"],
        "toolsUsed": {"Bash": 1, "Write": 1, "Read": 1},
        "totalTokens": sum(each.total_tokens for each in found),
        "totalTurns": 5,
        "lastActivity": "Read b.txt",
    }
    assert reply["contextSize"] == len(reply["contextPrompt"].encode())
    printed = run("context").stdout
    assert reply["contextPrompt"] in printed and "\x1b" not in printed
    assert "no session 'zz'" in run("context", "zz", status=1).stderr
    agent.finish()
    project.settle()
    own = run_json("context", project.checkpoint().checkpoint.session)
    assert (own["hasContext"], own["source"]) == (False, "none")


def test_going_back_does_not_count_the_copied_calls_again(project, root, home):
    with ScriptedAgent(root, home) as first, first.turn("One"):
        first.write("a.txt", "a")
        first.write("b.txt", "b")
    resume = project.restore(settled_log(project, Kind.STEP)[0].id).resume
    with ScriptedAgent(root, home, resume=resume[-1]) as second, second.turn("Two"):
        second.bash("touch c.txt")

    assert [each.tools_used for each in contexts(project)] == [{"Write": 2}, {"Bash": 1}]


def test_older_runs_are_archived_and_damage_is_survived(project, home, agent):
    for number in range(12):
        with agent.turn(f"Task {number}"):
            if number in (0, 11):
                agent.write(f"{number}.txt", "text")
    found, session = contexts(project), latest(project)
    whole = session_context(project, session)
    records = {each.run: each for each in access(project).reader.all(RunRecord)}

    assert [records[each.run_id].archived for each in found] == [True] * 2 + [False] * 10
    assert json.loads(records[found[2].run_id].data)["request"] == "Task 2"
    assert found[0].files_modified == ("0.txt",) and not whole.warnings

    execute(home, "DELETE FROM messages WHERE run = ?", found[0].run_id)
    assert session_context(project, session) == whole
    execute(home, "UPDATE context_caches SET data = x'7b22'")
    execute(home, "UPDATE run_records SET data = 'junk' WHERE run = ?", found[11].run_id)
    execute(home, "DELETE FROM run_records WHERE run = ?", found[5].run_id)
    done = run("context", session, "--json")
    assert json.loads(done.stdout)["contextPrompt"] == whole.context_prompt
    assert "cached context is damaged" in done.stderr
    assert f"run {found[11].run_id[:8]} is damaged" in done.stderr


def busy_run(commands, files=1, number=0):
    return RunContext(
        run_id=f"run-{number}",
        request=f"Request {number} " + "word " * 200,
        status=RunStatus.COMPLETE,
        commands_executed=tuple(Command(command=f"make target-{n}") for n in range(commands)),
        files_accessed=tuple(FileAccess(path=f"src/{n % files}.py") for n in range(commands)),
        files_modified=tuple(f"src/generated/{n}.py" for n in range(files)),
        tools_used={"Bash": commands},
    )


def test_a_run_is_compacted_only_past_50_kb():
    small, large = busy_run(450), busy_run(550)
    assert len(encode(small)) < 50 * 1024 < len(encode(large))
    assert compact_run(small) == small

    compacted = compact_run(large)

    assert compacted.compacted and len(encode(compacted)) < 10 * 1024
    assert compacted.commands_executed[-1] == large.commands_executed[-1]
    assert (compacted.files_read, compacted.tools_used) == (large.files_read, large.tools_used)


def test_an_aggregate_is_compacted_past_50_kb_and_warns_past_100():
    runs = [busy_run(2, number=number) for number in range(400)]
    many = add_runs(SessionContext(), runs)
    assert len(encode(many)) <= 50 * 1024 and size_warnings(many) == []
    assert (len(many.tasks) + many.tasks_dropped, many.tools_used) == (400, {"Bash": 800})
    assert runs[-1].request in prompt_for(many) and "earlier tasks left out" in prompt_for(many)

    wide = add_runs(many, [busy_run(1, files=5000)])
    assert len(wide.files_modified) == 5000 and "KB after compaction" in size_warnings(wide)[0]
    assert len(prompt_for(wide)) < 50 * 1024 and "and 4,800 more" in prompt_for(wide)


PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Add File: b.py\n*** End Patch"


@pytest.mark.parametrize(
    ("agent_name", "tool", "arguments", "purpose", "subjects"),
    [
        ("claude", "TaskCreate", {"subject": "Fix it"}, "decision", ["Fix it"]),
        ("claude", "Read", {"file_path": 7}, "read", []),
        ("claude", "mcp__other__checkpoint", {"reason": "x"}, "other", []),
        ("codex", "apply_patch", {"input": PATCH}, "edit", ["a.py", "b.py"]),
        ("codex", "apply_patch", {"changes": {"/p/a.py": {}}}, "edit", ["/p/a.py"]),
        ("codex", "shell", {"command": ["ls", "-l"]}, "command", ["ls -l"]),
        ("codex", "exec_command", {"cmd": "ls"}, "command", ["ls"]),
        ("codex", "update_plan", {"plan": [{"step": "A"}, 3]}, "decision", ["[ ] A"]),
        ("gemini", "read_many_files", {"include": ["a", "b"]}, "read", ["a", "b"]),
        ("gemini", "write_todos", {"todos": [{"description": "A"}]}, "decision", ["[ ] A"]),
        ("opencode", "write", {"filePath": "a"}, "write", ["a"]),
        ("opencode", "turntree_checkpoint", {"reason": "Why"}, "decision", ["Why"]),
    ],
)
def test_what_each_agents_calls_mean(agent_name, tool, arguments, purpose, subjects):
    meaning = meaning_of(adapter(agent_name), tool, arguments)
    assert meaning == (ToolKind(purpose), tuple(subjects))


def test_an_imported_session_has_context(project, root):
    ClaudePast(root).turn("hello").save()
    [session] = run_json("import")["sessions"]
    summary = session_context(project, session).summary
    assert (summary.tasks_completed, summary.total_turns) == (("hello",), 1)


def test_a_session_that_takes_a_task_over_knows_its_work_until_that_is_deleted(project, root, home):
    with ScriptedAgent(root, home) as agent:
        agent.begin("Port it")
        agent.bash("touch early.txt")
        first = latest(project)
        project.end(first)
        agent.hook("Interrupt")
        for prompt in ("Carry on", "Something else"):
            with agent.turn(prompt):
                pass
    heir = latest(project)
    execute(home, "UPDATE runs SET task = 'same' WHERE prompt != 'Something else'")
    contexts(project)
    execute(home, "DELETE FROM context_caches")
    assert session_context(project, heir).summary.files_modified == ("early.txt",)
    with ScriptedAgent(root, home, resume=agent.id) as again, again.turn("More"):
        pass
    contexts(project)

    run("delete", first, "--yes")

    assert session_context(project, heir).summary.files_modified == ()
