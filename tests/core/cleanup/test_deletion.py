import sqlite3
from contextlib import closing

import pytest

from support.recording import settled_log
from support.soundness import assert_sound, traces
from turntree.core.api import Kind, RefusedError, Scope, cleanup, timeline
from turntree.core.api.access import access
from turntree.core.db import transcripts
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.authors import OUTSIDE
from turntree.core.protocol.client import stop_daemon

SECRET = "hunter2-0123456789"


def one_turn(project, home, prompt, files):
    with ScriptedAgent(project.root, home) as agent, agent.turn(prompt):
        for path, content in files.items():
            agent.write(path, content)
    return settled_log(project)[-1].session


def test_nothing_of_a_deleted_session_stays_on_disk(project, root, home):
    (root / "a").write_text("start")
    first = project.checkpoint().checkpoint
    session = one_turn(project, home, f"use {SECRET}", {"key": SECRET, "a": "edited"})
    (root / "key").unlink()
    last = project.checkpoint().checkpoint
    assert traces(home, SECRET.encode())

    assert cleanup.delete_session(project, session, dry_run=True).checkpoints == 4
    assert len(project.log()) == 6
    cleanup.delete_session(project, session)

    assert traces(home, SECRET.encode()) == []
    assert [(c.id, c.parent) for c in project.log()] == [(first.id, None), (last.id, first.id)]
    assert [(c.path, c.author) for c in timeline.changes(project, last.id)] == [("a", OUTSIDE)]
    assert project.messages(last.id) == []
    assert_sound(home)
    project.restore(first.id)
    assert (root / "a").read_text() == "start"


def test_recording_goes_on_after_the_only_session_is_deleted(project, root, home):
    cleanup.delete_session(project, one_turn(project, home, "one", {"a": "1"}))
    assert (project.log(), project.branches(), project.current()) == ([], [], None)
    assert (root / "a").read_text() == "1"
    one_turn(project, home, "two", {"b": "2"})
    assert [each.branch for each in project.log()] == ["two"] * 3
    assert_sound(home)


def test_another_sessions_interleaved_steps_keep_their_own_changes(project, root, home):
    one, other = ScriptedAgent(root, home), ScriptedAgent(root, home)
    with one, other, one.turn("one"), other.turn("other"):
        one.write("a", "one\n")
        other.write("b", "other\n")
        one.write("a", "one again\n")
    step = settled_log(project, Kind.STEP)[1]

    cleanup.delete_session(project, project.log()[0].session)

    assert project.load(step.id).base == step.base
    authors = {change.path: change.author for change in timeline.changes(project, step.id)}
    assert authors == {"a": OUTSIDE, "b": step.session}
    assert_sound(home)


def test_a_branch_that_forked_from_it_is_joined_on_above(project, root, home):
    first = project.checkpoint().checkpoint
    removed = one_turn(project, home, "one", {"a": "1", "b": "1"})
    project.restore(project.log()[2].id, scope=Scope.FILES)
    kept = one_turn(project, home, "two", {"c": "1"})

    done = cleanup.delete_session(project, removed)

    assert done.warnings == ("1 restore can no longer be undone.",)
    assert project.log(kept)[0].parent == first.id
    assert timeline.operations(project) == []
    assert_sound(home)


def test_an_open_or_pinned_session_is_refused(project, root, home):
    with ScriptedAgent(root, home) as agent:
        with agent.turn("work"):
            agent.write("a", "1")
        step = settled_log(project, Kind.STEP)[0]
        with pytest.raises(RefusedError, match="still open"):
            cleanup.delete_session(project, step.session, force=True)
    timeline.pin_checkpoint(project, step.id, True)
    with pytest.raises(RefusedError, match="1 pinned checkpoint"):
        cleanup.delete_session(project, step.session)
    assert len(project.log()) == 3
    cleanup.delete_session(project, step.session, force=True)
    assert project.log() == []


@pytest.fixture
def handed_over(project, root, home):
    """The last checkpoints of a failed session, and of the one that took its conversation over."""
    with ScriptedAgent(root, home) as agent, agent.turn("first"):
        agent.write("a", "1")
    before = settled_log(project)[-1]
    stop_daemon(home)
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE sessions SET state = 'failed'")
    with ScriptedAgent(root, home, resume=agent.id) as agent, agent.turn(f"then {SECRET}"):
        agent.write("a", "2")
    after = settled_log(project)[-1]
    assert before.session != after.session
    assert before.conversation == after.conversation
    return before, after


def test_deleting_a_successor_hands_the_conversation_back(project, home, handed_over):
    before, after = handed_over
    said = project.messages(before.id)

    cleanup.delete_session(project, after.session)

    assert project.messages(before.id) == said
    assert traces(home, SECRET.encode()) == []
    stored = transcripts.read(access(project).reader, before.conversation)
    assert b"first" in stored
    assert SECRET.encode() not in stored
    assert project.restore(before.id).resume
    assert_sound(home)


def test_deleting_a_predecessor_leaves_its_successor_whole(project, home, handed_over):
    before, after = handed_over
    said = project.messages(after.id)
    done = cleanup.delete_session(project, before.session)
    assert "lives on" in done.warnings[0]
    assert project.messages(after.id) == said
    assert_sound(home)
