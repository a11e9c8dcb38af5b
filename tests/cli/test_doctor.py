import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.recording import run, run_json, settled_log
from support.soundness import assert_sound
from turntree.core.api import Project, cleanup
from turntree.core.api.access import access
from turntree.core.api.doctor import diagnose
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.findings import Repair, Verdict
from turntree.core.objects.store import object_id
from turntree.core.protocol.client import stop_daemon


@pytest.fixture
def doctor(root, home):
    def examine(verdict=Verdict.PROBLEM, repair=Repair.SAFELY):
        findings = diagnose(root, home, repair).findings
        return [f"{each.check}: {each.message}" for each in findings if each.verdict is verdict]

    return examine


@pytest.fixture
def two(project, root):
    """Two checkpoints, in which `a` differs and `b` does not."""
    (root / "b").write_text("same")
    taken = []
    for text in ("old", "new"):
        (root / "a").write_text(text)
        taken.append(project.checkpoint(text).checkpoint)
    return taken


def loose(project, text):
    return Path(access(project).store.loose_file(object_id("blob", text.encode())))


def test_all_is_well_before_and_after_recording(project, root, home):
    assert run_json("doctor")["problems"] == []
    assert project.current() is None
    with ScriptedAgent(root, home) as agent, agent.turn("work"):
        agent.write("a", "1")
    report = run_json("doctor")
    assert (report["ok"], report["problems"]) == (True, [])
    checks = {finding["check"] for finding in report["findings"]}
    assert {"store", "database", "watcher", "claude", "recording", "transcripts"} <= checks


def test_lost_objects_come_back_from_the_files_and_from_git(project, root, home, two, doctor):
    subprocess.run("git init -q; printf old | git hash-object -w --stdin", shell=True, check=True)
    loose(project, "old").unlink()
    loose(project, "same").write_bytes(b"rot")
    _, files = access(project).store.tree_entry(two[1].snapshot, b"files")
    os.unlink(access(project).store.loose_file(files))
    os.unlink(access(project).store.refs.file(f"checkpoints/{two[0].id}"))

    assert "from 2 checkpoints" in doctor(repair=Repair.NOTHING)[0]
    assert doctor(Verdict.REPAIRED) == [
        "store: Stored 3 lost objects again, from the project.",
        "store: Wrote 1 ref again.",
    ]

    assert doctor() == []
    assert_sound(home)
    project.restore(two[0].id)
    assert (root / "a").read_text() == "old"


def test_what_is_lost_for_good_is_given_up_only_with_consent(project, root, home, two):
    loose(project, "old").unlink()
    report = json.loads(run("doctor", "--json", status=1).stdout)
    assert not report["ok"]
    assert report["problems"][0]["message"] == f"Lost a from 1 checkpoint ({two[0].id[:8]})."
    assert "--yes" in run("doctor", "--fix", status=1).stderr

    assert run_json("doctor", "--fix", "--yes")["ok"]

    cleanup.collect(project)
    (root / "b").unlink()
    assert [kept.path for kept in project.restore(two[0].id).kept] == ["a"]
    assert [(root / name).read_text() for name in "ab"] == ["new", "same"]


def test_a_deleted_store_is_made_again(project, root, home, two, doctor):
    shutil.rmtree(access(project).store.path)
    assert doctor(repair=Repair.FULLY) == []
    assert [each.snapshot for each in project.log()] == [None, two[1].snapshot]
    (root / "a").write_text("later")
    project.restore(two[1].id)
    assert (root / "a").read_text() == "new"


def overwrite_page(home, name):
    stop_daemon(home)
    with closing(sqlite3.connect(home.database)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [name])
    with home.database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def test_a_damaged_index_costs_nothing(root, home, two, doctor):
    overwrite_page(home, "checkpoints_by_parent")
    assert doctor()[0].startswith("database: It is damaged")
    assert "Nothing was lost" in doctor(Verdict.REPAIRED, Repair.FULLY)[0]
    assert Project(root).log() == two
    assert_sound(home)


@pytest.mark.parametrize("harm", ["garbage", "deleted"])
def test_checkpoints_come_back_from_the_store_when_the_database_is_lost(
    root, home, two, doctor, harm
):
    stop_daemon(home)
    for file in home.path.glob("turntree.db*"):
        file.unlink()
    if harm == "garbage":
        home.database.write_bytes(b"not a database" * 1000)
    assert not json.loads(run("doctor", "--json", status=1).stdout)["ok"]

    assert doctor(repair=Repair.FULLY) == []

    project = Project(root)
    facts = [[(c.id, c.label, c.created_at, c.snapshot) for c in x] for x in (project.log(), two)]
    assert facts[0] == facts[1]
    project.restore(two[0].id)
    assert (root / "a").read_text() == "old"
    assert_sound(home)


def test_a_daemon_that_cannot_start_is_named(home, doctor):
    home.create()
    home.lock.mkdir()
    [problem] = doctor()
    assert problem.startswith("daemon: The daemon did not start")


def test_a_mistake_in_the_configuration_is_named(home, two, doctor):
    home.config.write_text("[storage]\nbudget = 3\n")
    [problem] = doctor()
    assert "storage.budget " in problem


def test_gaps_and_damaged_records_are_named(project, root, home, doctor):
    home.create()
    home.config.write_text("[recording]\nmax_payload_mb = 0.01\n")
    with ScriptedAgent(root, home) as agent:
        with agent.turn("work"), agent.transcript.open("a") as transcript:
            transcript.write("{torn\n")
        agent.hook("PostToolBatch", tool_calls=[], padding="x" * 20_000)
        assert "recording.max_payload_mb" in "".join(doctor())
    after = project.checkpoint().checkpoint
    assert doctor() == []
    notes = "\n".join(doctor(Verdict.NOTE))
    assert f"before {after.id[:8]}: A hook's payload" in notes
    assert f"Session {settled_log(project)[0].session[:8]} has 1 record" in notes


def test_stale_hooks_are_mended_only_with_consent(doctor):
    run("setup", "claude", "--yes")
    assert doctor() == []
    settings = Path.home() / ".claude" / "settings.json"
    good = settings.read_text()
    settings.write_text(good.replace("hook.py", "moved.py"))
    assert "moved.py, which is gone" in doctor()[0]
    assert "moved.py" in settings.read_text()
    assert doctor(repair=Repair.FULLY) == []
    assert json.loads(settings.read_text()) == json.loads(good)
    settings.write_text("{broken")
    assert str(settings) in doctor()[0]


def test_hooks_that_do_not_fire_are_noticed(root, doctor):
    run("setup", "claude", "--yes")
    native = "11111111-2222-4333-8444-555555555555"
    transcript = Path.home() / ".claude" / "projects" / "project" / f"{native}.jsonl"
    transcript.parent.mkdir(parents=True)
    record = {"type": "user", "uuid": "u", "sessionId": native, "cwd": str(root)}
    transcript.write_text(json.dumps(record | {"message": {"content": "hello"}}) + "\n")
    assert "did not fire" in doctor()[0]
    os.utime(transcript, (0, 0))
    assert doctor() == []


def test_an_agents_version_is_shown_and_a_broken_one_is_named(sandbox, home, doctor):
    program = sandbox / "bin" / "claude"
    program.write_text("#!/bin/sh\necho '2.1.7 (Claude Code)'\n")
    program.chmod(0o755)
    assert f"claude: 2.1.7, at {program}." in doctor(Verdict.OK)
    program.write_text("#!/bin/sh\necho 'node: not found' >&2; exit 127\n")
    assert doctor() == [f"claude: {program} --version failed with status 127. node: not found"]
    program.write_text("#!/bin/sh\necho hello\n")
    assert doctor() == [f"claude: {program} --version gave no version: hello"]
    home.config.write_text('[agents.claude]\nprogram = "/nowhere/claude"\n')
    [problem] = doctor()
    assert "agents.claude.program is /nowhere/claude" in problem
