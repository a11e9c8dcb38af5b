import subprocess
import sys

from support.recording import kill_daemon, settled_log
from support.waiting import wait_for
from turntree.core.api import timeline
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.records import Run


def said(project, checkpoint):
    return [message.text for message in project.messages(checkpoint.id)]


def authors(project, checkpoint):
    return {c.path: (c.author, c.uncertain) for c in timeline.changes(project, checkpoint.id)}


def test_a_turn_gives_a_prompt_a_step_for_each_change_and_a_turn(project, agent):
    with agent.turn("make two files", "Made them."):
        agent.bash("echo one > a; echo two > b")
        agent.read("a")
        agent.bash("rm a")

    log = settled_log(project)
    assert [(c.kind, c.label) for c in log] == [
        ("prompt", "make two files"),
        ("step", "Bash echo one > a; echo two > b"),
        ("step", "Bash rm a"),
        ("turn", "make two files"),
    ]
    assert [c.parent for c in log] == [None, *(c.id for c in log[:-1])]
    assert [(c.lines_added, c.lines_removed, c.files_deleted) for c in log[1:3]] == [
        (2, 0, 0),
        (0, 1, 1),
    ]
    assert [len(said(project, c)) for c in log] == [0, 3, 7, 8]
    [session] = project.sessions()
    assert (session.state, session.title, session.turns) == ("idle", "make two files", 1)
    assert session.files_changed == 2


def test_sessions_and_runs_follow_the_machines(project, agent):
    def states():
        assert project.settle()
        runs = access(project).reader.where(Run, "1 ORDER BY rowid")
        return project.sessions()[0].state, [run.state for run in runs]

    agent.begin("one")
    assert states() == ("running", ["running"])
    agent.hook("Interrupt")
    assert states() == ("idle", ["cancelled"])
    agent.begin("two")
    agent.begin("three, with no Stop before it")
    agent.hook("StopFailure", error="rate_limit")
    agent.hook("Stop")
    assert states() == ("idle", ["cancelled", "done", "failed"])
    assert [c.kind for c in project.log()] == ["prompt", "turn", "prompt", "prompt", "turn"]


def test_changes_made_while_no_tool_runs_come_from_outside(project, agent, root):
    with agent.turn("first"):
        (root / "mine").write_text("user")
        (root / "both").write_text("user\n")
        agent.bash("echo agent > theirs; echo agent >> both")
    (root / "between").write_text("user")
    agent.begin("second")

    _, step, _, prompt = settled_log(project)
    assert authors(project, step) == {
        "mine": ("outside", False),
        "both": (step.session, False),
        "theirs": (step.session, False),
    }
    assert authors(project, prompt) == {"between": ("outside", False)}
    assert step.base != project.load(step.parent).snapshot


def test_overlapping_sessions_are_marked_uncertain(project, agent, root, home):
    with ScriptedAgent(root, home) as other:
        agent.begin("A")
        other.begin("B")

        def work():
            other.write("named", "b")
            other.bash("echo > unnamed")
            return ""

        agent.use("Bash", {"command": "wait"}, work)
        first, second = settled_log(project, "step")
    assert authors(project, first) == {"named": (first.session, False)}
    assert authors(project, second) == {"unnamed": (second.session, True)}


def test_a_subagents_changes_are_a_step(project, agent, root):
    call = {"tool_name": "Bash", "tool_input": {"command": "touch x"}, "tool_use_id": "s1"}
    with agent.turn("delegate"):
        agent.hook("PreToolUse", agent_id="sub", **call)
        (root / "x").touch()
        agent.hook("PostToolBatch", agent_id="sub", tool_calls=[call])
    [step] = settled_log(project, "step")
    assert (step.label, authors(project, step)) == (
        "Subagent: Bash touch x",
        {"x": (step.session, False)},
    )


def test_hooks_that_are_installed_twice_record_once(project, agent):
    agent.command = f'payload=$(cat); for _ in 1 2; do printf %s "$payload" | {agent.command}\ndone'
    with agent.turn("once"):
        agent.bash("touch a")
    assert [c.kind for c in settled_log(project)] == ["prompt", "step", "turn"]


def test_a_prompt_that_is_typed_as_a_turn_ends_is_placed_after_that_turn(project, agent):
    with agent.turn("Again", reply="First done."):
        agent.write("a", "a")
    agent.hook("UserPromptSubmit", prompt="Again")  # with the id of the turn that has ended
    agent._turn = "second"
    agent.append("user", "Again")
    agent.write("b", "b")
    agent.finish()
    second = settled_log(project, "prompt")[-1]
    assert project.messages(second.id)[-1].text == "First done."


def test_resuming_continues_the_session_and_clearing_starts_another(project, root, home):
    with ScriptedAgent(root, home) as first, first.turn("one"):
        first.bash("touch a")
    with ScriptedAgent(root, home, resume=first.id) as again, again.turn("two"):
        again.bash("touch b")
    with ScriptedAgent(root, home) as cleared, cleared.turn("three"):
        cleared.bash("touch c")
    with ScriptedAgent(root, home):
        pass  # opened, and closed with nothing said

    log = settled_log(project)
    assert [(s.title, s.turns) for s in project.sessions()] == [("three", 1), ("one", 2)]
    assert [c.parent for c in log[1:]] == [c.id for c in log[:-1]]
    assert {c.branch for c in log} == {"one"}


def test_the_agents_own_fork_is_linked_and_its_calls_count_once(project, root, home):
    with ScriptedAgent(root, home) as first, first.turn("one"):
        first.bash("touch a")
    first.transcript.with_stem("copy").write_bytes(first.transcript.read_bytes())
    project.settle()
    before = project.sessions()[0]
    with ScriptedAgent(root, home, resume="copy") as fork:
        fork.begin("two")
        project.settle()
        new, old = project.sessions()
    assert (new.forked_from, old.tokens, new.tokens.input) == (old.id, before.tokens, 0)


def test_the_agents_own_rewind_branches_at_that_point(project, agent):
    with agent.turn("one"):
        agent.bash("touch a")
    after_one = agent.leaf
    with agent.turn("two"):
        agent.bash("touch b")
    agent.leaf = after_one
    with agent.turn("three"):
        agent.bash("touch c")

    one, two, three = settled_log(project, "turn")
    prompt = settled_log(project, "prompt")[-1]
    assert (prompt.parent, prompt.files_changed) == (one.id, 1)
    assert [(c.path, c.author) for c in timeline.changes(project, prompt.id)] == [
        ("b", two.session)
    ]
    assert [(b.name, b.parent, b.tip) for b in project.branches()] == [
        ("one", None, two.id),
        ("three", one.id, three.id),
    ]
    assert [m.text for m in project.messages(three.id) if m.role == "prompt"] == ["one", "three"]


def test_a_compaction_is_marked(project, agent):
    with agent.turn("one"):
        pass
    agent.hook("PreCompact", trigger="manual")
    with agent.turn("two"):
        pass
    assert [c.compacted for c in settled_log(project)] == [False, False, True, False]


def test_a_torn_line_is_read_once_it_is_whole(project, agent):
    agent.begin("one")
    agent.say("whole")
    data = agent.transcript.read_bytes()
    agent.transcript.write_bytes(data[:-20])
    agent.hook("Stop")
    assert said(project, settled_log(project)[-1]) == ["one"]
    with agent.transcript.open("ab") as file:
        file.write(data[-20:])
    assert said(project, settled_log(project)[-1]) == ["one", "whole"]


def test_a_rewritten_transcript_leaves_our_copy_alone(project, agent):
    with agent.turn("one", "first"):
        pass
    project.settle()
    agent.transcript.unlink()
    agent.leaf = None
    with agent.turn("a second prompt, which is longer than the first", "second"):
        pass
    one, two = settled_log(project, "turn")
    assert said(project, one) == ["one", "first"]
    assert said(project, two)[-1] == "second"


def test_an_agent_that_dies_mid_run_fails_its_session_and_keeps_its_work(project, root, home):
    script = """
import os, pathlib
from turntree.core.demo.agent import ScriptedAgent, Home
agent = ScriptedAgent(pathlib.Path.cwd(), Home.default(), resume="doomed").__enter__()
agent.begin("work")
agent.use("Bash", dict(command="half"), lambda: (open("half", "w").close(), os._exit(9)))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    wait_for(lambda: [s.state for s in project.sessions()] == ["failed"], "the death to be seen")
    prompt, turn = project.log()
    assert project.diff(prompt.id, turn.id).added == ("half",)

    with ScriptedAgent(root, home, resume="doomed") as again, again.turn("go on"):
        pass
    project.settle()
    new, old = project.sessions()
    assert (new.state, new.forked_from, old.state) == ("idle", old.id, "failed")


def test_an_agent_that_outlives_the_daemon_goes_on_being_recorded(project, agent, home):
    with agent.turn("work"):
        agent.bash("touch a")
        kill_daemon(home)
        agent.bash("touch b")

    log = settled_log(project)
    assert [c.kind for c in log] == ["prompt", "step", "step", "turn"]
    assert "killed" in log[2].gap
    assert [(s.state, s.turns) for s in project.sessions()] == [("idle", 1)]
    assert len(said(project, log[-1])) == 6


def test_subscribers_hear_of_checkpoints(project):
    events = project.subscribe()
    taken = project.checkpoint("now").checkpoint
    assert next(event for event in events if event.type == "checkpoint").id == taken.id
    events.close()
