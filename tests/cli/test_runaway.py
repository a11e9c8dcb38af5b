"""Disk and time do not run away, and each limit is a quick refusal or a visible skip."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.recording import run, run_json, settled_log
from support.soundness import bytes_unless_gone
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api.project import Project
from turntree.core.api.usage import disk_usage
from turntree.core.daemon.calls import PROGRESS_INTERVAL
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.errors import DaemonError
from turntree.core.protocol.client import Client, daemon_pid
from turntree.core.protocol.requests import Settle


def configure(root, text):
    (root / ".turntree.toml").write_text(text)


@pytest.mark.parametrize("wide", ["~", "/"])
def test_the_home_folder_and_the_root_are_refused(wide, home):
    refusal = run("-C", os.path.expanduser(wide), "checkpoint", status=1).stderr
    assert "recording.allow_roots" in refusal
    assert not list(home.path.glob("projects/*"))


def test_the_refusals_advice_works(home):
    home.create()
    home.config.write_text('[recording]\nallow_roots = ["~"]\n')
    assert run_json("checkpoint", cwd=Path.home())["kind"] == "manual"


def test_a_store_inside_the_project_does_not_record_itself(root, monkeypatch):
    monkeypatch.setenv("TURNTREE_HOME", str(root / "data"))
    try:
        first, second = run_json("checkpoint"), run_json("checkpoint")
    finally:
        run("daemon", "stop")
    assert first["snapshot"] == second["snapshot"]
    assert [skipped["path"] for skipped in second["skipped"]] == ["data"]


def test_ten_sessions_on_one_tree_take_about_one_copy(root, home):
    (root / "data").write_bytes(random.Random(1).randbytes(2_000_000))
    for number in range(10):
        with ScriptedAgent(root, home) as agent, agent.turn(f"look {number}"):
            pass
    disk = run_json("stats")["disk"]
    assert disk["sessions"] == 10
    assert 2_000_000 < disk["store_bytes"] < 2_400_000


def test_an_unignored_folder_is_neither_deleted_nor_recorded_until_included(project, root):
    first = project.checkpoint().checkpoint
    (root / ".gitignore").write_text("node_modules\n")
    (root / "node_modules").mkdir()
    (root / "node_modules/big.js").write_text("code")
    run("restore", first.id, "--yes")

    after = run_json("checkpoint")

    assert (root / "node_modules/big.js").exists()
    assert [skipped["path"] for skipped in after["skipped"]] == ["node_modules"]
    assert "node_modules" in run("include").stdout
    assert "neither purged nor left out" in run("include", "other", status=1).stderr
    run("include", "node_modules")
    assert project.diff(first.id).added == ("node_modules/big.js",)


def test_a_file_over_the_size_limit_is_skipped_visibly_on_every_step(project, root, home):
    configure(root, "[recording]\nmax_file_mb = 0.5\n")
    with ScriptedAgent(root, home) as agent, agent.turn("generate"):
        for number in range(3):
            agent.bash(f"head -c 600000 /dev/urandom > big; echo {number} > small")
    [skipped] = run_json("checkpoint")["skipped"]
    assert skipped["path"] == "big"
    assert "0.5 MB" in skipped["reason"]
    assert disk_usage(project).store_bytes < 500_000


def test_too_many_files_are_refused_before_any_is_read(project, root):
    configure(root, "[recording]\nmax_files = 20\n")
    for number in range(30):
        (root / str(number)).write_text(str(number))
    assert "recording.max_files" in run("checkpoint", status=1).stderr
    assert not list(Path(disk_usage(project).store).glob("objects/??/*"))


def test_rebuildable_files_add_no_work_to_a_hook(root, home, sandbox):
    (root / ".gitignore").write_text("build\n")
    for folder in range(20):
        (root / "build" / str(folder)).mkdir(parents=True)
        (root / "build" / str(folder) / "file").touch()
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent, agent.turn("work"):
        stages = traps.stages_of(lambda: agent.bash("touch build/*/file; echo 1 > a"))
        descriptors = Path(f"/proc/{daemon_pid(home)}/fdinfo").iterdir()
        watches = b"".join(map(bytes_unless_gone, descriptors)).decode()
    assert max(count for name, count in stages if name == "capture.file") == 1
    folders = [root, root / "build", *(root / "build").iterdir()]
    assert [each for each in folders if f" ino:{each.stat().st_ino:x} " in watches] == [root]


def test_a_step_holds_the_agent_only_until_its_files_are_read(project, root, home, sandbox):
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent, agent.turn("work"):
        with traps.armed("stall", stage := ("capture.tree", 1)):
            agent.bash("echo read > a")
            wait_for(lambda: traps.sprung(stage))
            (root / "a").write_text("too late")
            with pytest.raises(DaemonError, match="in time"):
                Client(home).ask(Settle(), timeout=0.3)
        [step] = settled_log(project, "step")
        assert not step.inexact and step.gap is None
        assert project.diff(step.id).modified == ("a",)


def test_a_command_waits_briefly_for_a_busy_daemon_and_says_so(root, home, sandbox):
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent:
        with traps.armed("stall", ("checkpoint.flushed", 1)):
            agent.begin("work")
            assert "checkpoints may be missing" in run("log", settled=False).stderr
        assert not run("log").stderr


def test_a_gap_is_not_put_on_a_checkpoint_that_was_seen_before_it(project, root, home, sandbox):
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent:
        with traps.armed("stall", stage := ("checkpoint.flushed", 1)):
            agent.begin("work")
            wait_for(lambda: traps.sprung(stage))
            agent.hook(7)
        agent.finish()
    assert [(each.kind, bool(each.gap)) for each in settled_log(project)] == [
        ("prompt", False),
        ("turn", True),
    ]


def test_a_long_first_checkpoint_does_not_hold_the_agent(project, root, home, sandbox):
    home.create()
    home.config.write_text("[recording]\nhook_deadline_seconds = 1\n")
    (root / "a").touch()
    with Traps(home, sandbox) as traps:
        with traps.armed("stall", stage := ("capture.file", 1)):
            assert ScriptedAgent(root, home).begin("go") == ""
            wait_for(lambda: traps.sprung(stage))
            log = run("log", "--json", settled=False)
            assert json.loads(log.stdout) == [] and "checkpoints may be missing" in log.stderr
            (elsewhere := sandbox / "elsewhere").mkdir()
            assert Project(elsewhere).settle()
        [prompt] = settled_log(project)
    assert prompt.inexact


def test_a_long_first_checkpoint_shows_progress(root, home, sandbox):
    (root / "a").touch()
    with Traps(home, sandbox) as traps, ThreadPoolExecutor() as pool:
        with traps.armed("stall", stage := ("capture.file", 1)):
            command = pool.submit(run, "checkpoint", "--json")
            wait_for(lambda: traps.sprung(stage))
            time.sleep(PROGRESS_INTERVAL)  # quicker work is not worth reporting
        assert command.result().stderr == "Reading files: 1 of 1\n"
