import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.history import index_now
from support.recording import run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.api.history import search, search_changes
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import stop_daemon

PROMPT = 'Fix the "Größe" bug: 修复登录错误 (NEAR 100% a_b*) --now'


@pytest.fixture
def recorded(root, home, project):
    with ScriptedAgent(root, home) as agent:
        with agent.turn(PROMPT, "The ПРИВЕТ banner is mended."):
            agent.write("src/login_form.py", "limit = 10\r\n")
            agent.bash("touch made$((6*7)).txt")
        with agent.turn("Second thoughts"):
            agent.bash("mv src/login_form.py src/form.py")
            agent.write("src/form.py", "limit = 20\n")
    return settled_log(project)


def index(project):
    assert project.settle()
    index_now(access(project).home)


def test_any_part_of_anything_is_found_before_and_after_indexing(recorded, project):
    prompt, write, touch, turn, *_ = (checkpoint.id for checkpoint in recorded)
    expected = {
        **{
            text: [("prompt", prompt)] for text in ("登录", "修复登", "GRÖßE", '"G', "100%", "a_b*")
        },
        **{text: [("prompt", prompt)] for text in ("(NEAR", "--now bug:", "误")},
        "привет": [("reply", turn)],
        "$((6*7": [("call", touch)],
        "de42.t": [("path", touch)],
        "a%b": [],
        "bug banner": [],
        "   ": [],
    }
    for _ in range(2):
        found = {text: search(project, text) for text in expected}
        assert {t: [(h.kind, h.checkpoint) for h in hits] for t, hits in found.items()} == expected
        assert search(project, "c/login_f")[-1].checkpoint == write
        index(project)
    assert access(project).reader.value("SELECT reached FROM search_progress")
    assert run_json("search", "--now")[0]["checkpoint"] == prompt
    assert prompt[:8] in run("search", "登录").stdout


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(text=st.text(st.characters() | st.sampled_from("\"'*^:-()%_\\\0\udcff ")))
def test_any_text_is_a_query(recorded, project, text):
    index(project)
    assert len(search(project, text + "nowhere")) == 0
    assert len(search(project, text, limit=3)) <= 3


def test_a_copied_message_shows_once_and_projects_stay_apart(recorded, project, home, sandbox):
    made = run_json("fork", "@", "--to", sandbox / "fork")
    (sandbox / "other").mkdir()
    for folder, resume in ((sandbox / "fork", made["resume"][-1]), (sandbox / "other", None)):
        with ScriptedAgent(folder, home, resume=resume) as agent, agent.turn("More thoughts"):
            pass
    project.settle()
    hits = search(Project(sandbox / "fork"), "thoughts")
    assert [hit.session for hit in hits] == [made["session"], recorded[0].session]
    assert len(run_json("search", "thoughts", "--all")) == 3


def test_deleting_a_session_takes_its_text_out_of_the_index(recorded, project, root, home):
    reader = access(project).reader
    held = "SELECT count(*) FROM search_index_data WHERE instr(block, CAST('登' AS BLOB))"
    wait_for(lambda: reader.value(held), "the daemon to index by itself")
    stop_daemon(home)
    with closing(sqlite3.connect(home.database)) as database:
        database.executescript("PRAGMA foreign_keys = ON; DELETE FROM sessions")
    assert not reader.rows("SELECT rowid FROM search_index WHERE search_index MATCH 'ban'")
    with ScriptedAgent(root, home) as agent, agent.turn("Numbered as the deleted ones were"):
        pass
    project.settle()
    index(project)
    assert not reader.value(held)
    assert len(search(project, "numbered")) == 1


def test_the_steps_that_added_and_removed_a_string(recorded, project):
    hits = search_changes(project, "limit = 10")
    assert [(hit.kind, hit.path, hit.checkpoint) for hit in hits] == [
        ("removed", "src/form.py", recorded[-2].id),
        ("added", "src/login_form.py", recorded[1].id),
    ]
    assert "src/form.py: limit = 20" in run("search", "--changes", "= 2").stdout


def test_new_messages_are_indexed_unasked(project, agent):
    reader = access(project).reader
    behind = "SELECT max(seq) - (SELECT reached FROM search_progress) FROM messages"
    for prompt in ("first", "second"):
        with agent.turn(prompt):
            pass
        project.settle()
        wait_for(lambda: reader.value(behind) == 0, "the index")
