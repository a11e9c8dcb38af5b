"""Orders of events that once gave a wrong result, each forced on a real daemon."""

import os
import signal
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from support.recording import run, settled_log
from support.traps import Traps
from support.waiting import wait_for
from turntree.core import hook_client
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.gaps import Gaps
from turntree.core.features.record.requests import AmendCheckpoint, ReadWorkingFiles
from turntree.core.features.runs.requests import Cancel
from turntree.core.model.records import Run, now
from turntree.core.processes import identify
from turntree.core.protocol import wire
from turntree.core.protocol.client import Client, daemon_pid, stop_daemon
from turntree.core.protocol.requests import Settle

WRITING = ("checkpoint.flushed", 1)


@contextmanager
def database_locked(home):
    with closing(sqlite3.connect(home.database, timeout=60)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        yield


def execute(home, sql):
    with closing(sqlite3.connect(home.database, timeout=60)) as database:
        database.execute(sql)


def test_no_hook_waits_for_the_database_while_the_app_polls(project, root, home, sandbox):
    (elsewhere := sandbox / "elsewhere").mkdir()
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent, agent.turn("work"):
        assert project.settle()
        with traps.armed("stall", WRITING):
            agent.write("first", "1")
            wait_for(lambda: traps.sprung(WRITING))
            poll = Client(home).open(ReadWorkingFiles(), root)
            agent.write("second", "2")
            with ScriptedAgent(elsewhere, home) as other, other.turn("a new project"):
                other.write("third", "3")
        list(poll)
        steps = settled_log(project, "step") + settled_log(Project(elsewhere), "step")
        assert [step.label for step in steps] == ["Write first", "Write second", "Write third"]
        assert not any(step.gap or step.inexact for step in steps)


def test_a_label_and_a_pin_at_once_both_hold(project, root, home):
    taken = project.checkpoint().checkpoint.id
    both = AmendCheckpoint(taken, name="good"), AmendCheckpoint(taken, pinned=True)
    with database_locked(home):
        under_way = [Client(home).open(request, root) for request in both]
    assert [list(each) for each in under_way] == [[], []]
    assert (project.load(taken).name, project.load(taken).pinned) == ("good", True)


def test_a_run_that_cannot_be_inserted_changes_no_state_and_is_written_later(project, agent, home):
    with agent.turn("first"):
        pass
    assert project.settle()
    execute(home, "CREATE TRIGGER no BEFORE INSERT ON runs BEGIN SELECT json('{'); END")
    with agent.turn("second"):
        assert [each.state for each in project.sessions()] == ["idle"]
        execute(home, "DROP TRIGGER no")
        agent.write("file", "text")
    *_, step, turn = settled_log(project)
    assert (turn.label, access(project).reader.get(Run, step.run).prompt) == ("second", "second")
    assert "JSON" in step.gap


def test_a_moved_file_is_not_deleted_when_its_checkpoint_is_counted_again(project, agent, root):
    (root / "old").write_text("text\n")
    with agent.turn("move"):
        agent.bash("mv old new; echo key > secret")
    assert settled_log(project, "step")[0].files_deleted == 0
    run("purge", "secret", "--yes")
    assert [(step.files_changed, step.files_deleted) for step in settled_log(project, "step")] == [
        (2, 0)
    ]


def test_a_miss_that_is_noted_just_before_the_file_is_unlinked_is_kept(home, monkeypatch):
    def unlink(path, real=Path.unlink):
        hook_client.append(str(path), b"(2.0, '/', 'late')\n")
        real(path)

    home.create()
    hook_client.append(str(home.missed_hooks), b"(1.0, '/', 'early')\n")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", unlink)
        (gaps := Gaps(home, None, None))._read_missed_hooks()
    assert gaps.unwritten() == ["early", "late"]


def test_a_miss_that_is_noted_in_a_file_just_unlinked_is_noted_again(home, monkeypatch):
    def open_and_lose(path, *arguments, **options):
        monkeypatch.delattr(hook_client, "open")
        opened = Path(path).open(*arguments, **options)  # noqa: SIM115
        os.unlink(path)
        return opened

    home.create()
    monkeypatch.setattr(hook_client, "open", open_and_lose, raising=False)
    hook_client.append(str(home.missed_hooks), b"line\n")
    assert home.missed_hooks.read_bytes() == b"line\n"


def test_an_edit_anywhere_in_the_core_makes_a_newer_build(sandbox, monkeypatch):
    for name, modified in (("protocol/wire.py", 1), ("features/runs/queue.py", 2)):
        (source := sandbox / "core" / name).parent.mkdir(parents=True)
        source.touch()
        os.utime(source, ns=(modified, modified))
    monkeypatch.setattr(wire, "__file__", str(sandbox / "core/protocol/wire.py"))
    assert wire.build.__wrapped__() == 2


def test_a_turn_ends_after_its_last_call_however_late_that_is_written(project, agent):
    agent.begin("work")
    calls = [{"tool_name": "Bash", "tool_input": {}, "tool_use_id": id} for id in ("one", "two")]
    for call in calls:
        agent.hook("PreToolUse", **call)
        agent.hook("PostToolBatch", tool_calls=[call])
    agent.hook("Stop", background_tasks=[])
    for id in ("one", "two"):
        assert project.settle()
        agent.append("assistant", [{"type": "tool_use", "id": id, "name": "Bash", "input": {}}])
        agent.append("user", [{"type": "tool_result", "tool_use_id": id, "content": "ok"}])
    agent.say("Finished.")
    with agent.turn("more"):
        pass
    said = project.messages(settled_log(project, "turn")[0].id)
    assert [each.role for each in said] == ["prompt", *["call", "result"] * 2, "reply"]


def test_a_conversation_outlives_a_daemon_that_dies_just_after_its_first_prompt(
    project, agent, home
):
    assert project.settle()
    daemon = identify(psutil.Process(daemon_pid(home)))
    with database_locked(home):
        agent.begin("the first prompt")
        os.kill(daemon.pid, signal.SIGKILL)
        assert daemon.wait(30)
    taken = project.checkpoint().checkpoint
    assert [each.text for each in project.messages(taken.id)] == ["the first prompt"]
    assert project.session(taken.session).title == "the first prompt"
    assert not home.unwritten_turns.exists()


def test_a_run_ends_at_its_hook_however_late_that_is_written(project, root, home, sandbox):
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent:
        agent.begin("work")
        assert project.settle()
        with traps.armed("stall", WRITING):
            agent.finish()
            returned = now()
            wait_for(lambda: traps.sprung(WRITING) and now() > returned)
        [turn] = settled_log(project, "turn")
        assert access(project).reader.get(Run, turn.run).ended_at <= returned


def test_stopping_a_turn_does_not_stop_the_prompt_that_follows_it(project, root, home, sandbox):
    killed = ("tools.killed", 1)
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent:
        agent.begin("first")
        [session] = project.sessions()
        with traps.armed("stall", killed):
            cancel = Client(home).open(Cancel(session.id), root)
            wait_for(lambda: traps.sprung(killed))
            agent.begin("second")
        list(cancel)
        agent.write("file", "text")
        agent.finish()
        [step] = settled_log(project, "step")
        kinds = [each.kind for each in project.log() if each.run == step.run]
        assert kinds == ["prompt", "step", "turn"]


def test_a_crash_that_loses_a_finished_turns_checkpoints_leaves_a_gap(project, agent, home):
    assert project.settle()
    daemon = identify(psutil.Process(daemon_pid(home)))
    with database_locked(home):
        with agent.turn("work"):
            agent.write("file", "text")
        os.kill(daemon.pid, signal.SIGKILL)
        assert daemon.wait(30)
    assert "killed" in project.checkpoint().checkpoint.gap
    assert [each.state for each in project.sessions() if each.turns] == ["idle"]


def test_a_reader_does_not_wait_for_a_resumed_agents_first_scan(project, root, home, sandbox):
    with ScriptedAgent(root, home) as first, first.turn("work"):
        pass
    stop_daemon(home)
    scanning = ("capture.scanned", 1)
    with Traps(home, sandbox) as traps, traps.armed("stall", scanning):
        ScriptedAgent(root, home, resume=first.id).hook("SessionStart")
        wait_for(lambda: traps.sprung(scanning))
        first.say("Written late.")
        assert Client(home).ask(Settle(), root, timeout=30)
