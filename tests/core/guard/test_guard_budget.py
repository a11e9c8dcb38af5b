"""The budget for guarded files: what goes first, what stays, and what the rows then say."""

import os
import random
import shutil
from contextlib import closing

import pytest

from support.guarded import bytes_at, put
from support.recording import kill_daemon, run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.api import cleanup, timeline
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.guard.store import GuardStore
from turntree.core.protocol.client import Client
from turntree.core.protocol.requests import Settle

KB = 1024


def noise(kilobytes, seed):
    return random.Random(seed).randbytes(kilobytes * KB)


def settings(home, more="", max_file_mb=50, **storage):
    home.create()
    lines = [f"{key} = {value}" for key, value in ({"guarded_mb": 4} | storage).items()]
    text = f"[recording]\nmax_file_mb = {max_file_mb}\n[storage]\n" + "\n".join(lines)
    home.config.write_text(f"{text}\n{more}")


def on_disk(home):
    """Without the links to files that are still in the project."""
    statuses = []
    for path in home.path.glob("folders/*/guarded/**/*"):
        statuses += [path.stat()] if path.exists() else []
    return sum(each.st_size for each in statuses if each.st_nlink == 1)


def overwrite(agent, path, kilobytes=512):
    agent.bash(f"head -c {kilobytes * KB} /dev/urandom > {path}")


def outcomes(project):
    return [
        (loss.path, loss.lost is None)
        for step in settled_log(project, "step")
        for loss in step.losses
    ]


@pytest.fixture(autouse=True)
def files(root, home):
    settings(home)
    put(root, {".gitignore": "data/\n*.db\n*.bin\n", "app.py": "print()\n"})


def test_overwriting_at_every_step_pushes_out_neither_a_deletion_nor_the_original(
    root, home, project, guard_store
):
    settings(home, quiet_seconds=0.05)
    put(root, {"data/a": noise(400, 1), "dev.db": noise(512, 2)})
    start = project.checkpoint().checkpoint
    with ScriptedAgent(root, home) as agent, agent.turn("work"):
        agent.bash("rm -r data")
        for _ in range(12):
            overwrite(agent, "dev.db")
            wait_for(lambda: not timeline.health(project).protection.waiting, "the copy")
    wait_for(lambda: on_disk(home) < 4.2 * KB * KB, "the space to return")
    store = guard_store()
    assert bytes_at(store, "data/a", start.guard_mark) == noise(400, 1)
    assert bytes_at(store, "dev.db", start.guard_mark) == noise(512, 2)

    def in_store():
        return [each.before.lost is None for each in store.entries() if each.path == "dev.db"]

    wait_for(lambda: [back for _, back in outcomes(project)[1:]] == in_store(), "the rows")
    assert (in_store()[0], in_store()[1], in_store()[-1]) == (True, False, True)


def test_outside_churn_goes_before_what_a_step_destroyed(root, project, agent, guard_store):
    put(root, {f"data/{n}": noise(200, n) for n in range(3)} | {"dev.db": noise(900, 9)})
    project.checkpoint()
    with agent.turn("tidy"):
        for n in range(3):
            agent.bash(f"rm data/{n}")
    for n in range(5):
        put(root, {"dev.db": noise(900, 10 + n)})
        project.checkpoint()
    assert cleanup.collect(project).guarded.bytes_after <= 4 * KB * KB
    churn = [e.before.lost for e in guard_store().entries() if e.path == "dev.db" and e.before]
    assert "storage.guarded_mb" in churn[0] and churn[-1] is None
    assert all(back for _, back in outcomes(project))


def test_a_large_deletion_stays_over_the_budget_until_it_is_old(root, home, project, agent):
    settings(home, max_file_mb=1)
    put(root, {"model.bin": noise(6000, 1), "data/a": "a", "data/b": "b"})
    project.checkpoint()
    with agent.turn("tidy"):
        for path in ("model.bin", "data/a", "data/b"):
            agent.bash(f"rm {path}")
    assert "Guarded files are over their budget" in run("gc").stdout
    assert outcomes(project) == [("model.bin", True), ("data/a", True), ("data/b", True)]
    disk = run_json("stats", "--all")["projects"][0]
    assert disk["guarded_bytes"] > 6000 * KB > disk["guarded_budget_bytes"] == 4 * KB * KB
    assert disk["store_bytes"] < 500 * KB
    settings(home, max_file_mb=1, safety_days=0)
    cleanup.collect(project)
    assert outcomes(project)[0] == ("model.bin", False)
    assert on_disk(home) < KB * KB


def test_current_copies_give_way_to_what_was_destroyed(root, project, agent):
    put(root, {f"data/{n}": noise(700, n) for n in range(4)})
    project.checkpoint()
    with agent.turn("tidy"):
        agent.bash("rm data/0 data/1")
        agent.bash("rm data/2")
    put(root, {f"new{n}.bin": noise(700, 10 + n) for n in range(3)})
    project.checkpoint()
    assert cleanup.collect(project).guarded.bytes_after <= 4 * KB * KB
    assert all(back for _, back in outcomes(project))
    for _ in range(2):  # and the next daemon does not copy them again
        at_risk = project.checkpoint().protection.at_risk
        assert at_risk and all(each.safe_from_deletion for each in at_risk)
        run("daemon", "stop")
    cleanup.collect(project, older_than=0)
    assert not project.checkpoint().protection.at_risk


def test_a_large_file_that_the_user_deletes_frees_its_space_unless_they_checkpointed_it(
    root, home, project
):
    settings(home, max_file_mb=1, guarded_mb=100, quiet_seconds=0.05)
    put(root, {"kept.bin": noise(2000, 1)})
    checkpoint = project.checkpoint().checkpoint
    (kept,) = home.path.glob("folders/*/guarded/held/*")
    put(root, {"model.bin": noise(2000, 2)})
    with ScriptedAgent(root, home) as agent, agent.turn("look"):
        agent.bash("ls")
    (held,) = set(kept.parent.iterdir()) - {kept}
    (root / "kept.bin").unlink()
    (root / "model.bin").unlink()
    wait_for(lambda: not held.exists(), "the link to go")
    project.restore(checkpoint.id, "kept.bin")
    assert (root / "kept.bin").read_bytes() == noise(2000, 1)


def test_an_idle_daemon_leaves_no_link_and_the_next_agent_gets_one(root, home, project):
    settings(home, "[daemon]\nidle_seconds = 0.3", max_file_mb=1)
    put(root, {"model.bin": noise(2000, 1)})
    project.checkpoint()
    wait_for(lambda: not home.socket.exists(), "the daemon to stop")
    assert (root / "model.bin").stat().st_nlink == 1
    with ScriptedAgent(root, home) as agent, agent.turn("tidy"):
        agent.bash("find . -name '*.bin' -delete")
    assert outcomes(project) == [("model.bin", True)]


def test_a_pin_keeps_its_versions_from_older_than(root, project, agent, guard_store):
    put(root, {"dev.db": "first"})
    pinned = project.checkpoint().checkpoint
    run("pin", pinned.id)
    with agent.turn("work"):
        agent.bash("echo 2 > dev.db")
        agent.bash("echo 33 > dev.db")
    preview = cleanup.collect(project, older_than=0, dry_run=True).guarded
    assert (preview.versions_dropped, outcomes(project)) == (1, [("dev.db", True)] * 2)
    assert cleanup.collect(project, older_than=0).guarded.versions_dropped == 1
    assert bytes_at(guard_store(), "dev.db", pinned.guard_mark) == b"first"
    losses = [loss.lost for each in project.log() for loss in each.losses]
    assert losses == [None, "it was dropped by `turntree gc --older-than`"]


def test_deleting_a_session_drops_what_only_its_checkpoints_reach(root, home, project, guard_store):
    put(root, {"data/old": "old"})
    start = project.checkpoint().checkpoint
    with ScriptedAgent(root, home) as agent, agent.turn("work"):
        agent.bash("echo made > data/new; echo 1 >> app.py")
        wait_for(lambda: not timeline.health(project).protection.waiting, "the copy")
        agent.bash("rm data/old data/new")
    cleanup.delete_session(project, settled_log(project, "step")[0].session)
    store = guard_store()
    assert bytes_at(store, "data/old", start.guard_mark) == b"old"
    assert store.entries(path="data/new")[-1].before.lost == "its session was deleted"


def test_the_store_of_a_deleted_folder_goes_after_the_safety_period(root, home, project, sandbox):
    put(root, {"data/a": "a"})
    project.checkpoint()
    (store,) = home.path.glob("folders/*/guarded")
    run("daemon", "stop")
    os.chdir(sandbox)
    shutil.rmtree(root)
    settings(home, quiet_seconds=0.05)
    Client(home).call(Settle())
    wait_for((store / "folder-gone").exists, "the folder to be missed")
    run("daemon", "stop")
    assert (store / "guard.db").exists()
    os.utime(store / "folder-gone", (0, 0))
    Client(home).call(Settle())
    wait_for(lambda: not store.exists(), "the store to go")


def test_joining_two_names_of_a_folder_keeps_what_was_destroyed(root, home, project, sandbox):
    put(root, {"data/a": "precious"})
    with ScriptedAgent(root, home) as agent, agent.turn("tidy"):
        agent.bash("rm data/a")
    (prompt,) = settled_log(project, "prompt")
    copy = shutil.copytree(root, sandbox / "copy")
    new = run_json("checkpoint", cwd=copy)
    run("moved", root, cwd=copy)
    (path,) = home.path.glob("folders/*/guarded")
    assert path.parent.name == new["folder"]
    with closing(GuardStore(path)) as store:
        assert store.knows(prompt.guard_mark) and store.knows(new["guard_mark"])
        assert bytes_at(store, "data/a", prompt.guard_mark) == b"precious"
    assert [loss["lost"] for e in run_json("log", cwd=copy) for loss in e["losses"]] == [None]


def test_a_destructive_step_is_thinned_only_if_the_sessions_limit_demands_it(root, home, project):
    settings(home, "[limits]\ncheckpoints_per_session = 14")
    put(root, {"data/a": noise(50, 1), "dev.db": "0"})
    with ScriptedAgent(root, home) as agent, agent.turn("work"):
        agent.bash("echo 1 >> app.py")
        agent.bash("rm -r data")
        for n in range(14):
            agent.bash(f"echo {n} >> app.py")
        wait_for(lambda: len(settled_log(project)) < 14, "thinning")
        before, step = settled_log(project, "step")[:2]
        assert (before.folded, step.folded, step.losses[0].path) == (0, 0, "data/")
        for n in range(16):
            agent.bash(f"echo x{n} > dev.db")
        wait_for(lambda: len(settled_log(project)) < 14, "thinning")
    steps = settled_log(project, "step")
    assert [each.id for each in steps[:2]] == [before.id, step.id]
    assert ["dev.db"] in [[loss.path for loss in each.losses] for each in steps if each.folded]


def test_the_latest_restore_can_be_undone_whatever_is_dropped(root, home, project):
    settings(home, safety_days=0)
    put(root, {"dev.db": "first"})
    start = project.checkpoint().checkpoint
    put(root, {"dev.db": "second"})
    project.restore(start.id, guarded=True)
    assert (root / "dev.db").read_text() == "first"
    cleanup.collect(project, older_than=0)
    project.undo()
    assert (root / "dev.db").read_text() == "second"


def test_a_new_daemon_leaves_the_links_of_a_command_that_is_still_running(root, home, project):
    settings(home, max_file_mb=1, quiet_seconds=0.05)
    put(root, {"model.bin": noise(2000, 1)})
    put(idle := root.parent / "idle", {"other.bin": noise(2000, 2)})
    project.checkpoint()
    run("checkpoint", cwd=idle)

    def long_command():
        kill_daemon(home)
        Client(home).call(Settle())
        wait_for(lambda: (idle / "other.bin").stat().st_nlink == 1, "the idle folder's link to go")
        cleanup.collect(project, dry_run=True)
        (root / "model.bin").unlink()
        return ""

    with ScriptedAgent(root, home) as agent, agent.turn("work"):
        agent.use("Bash", {"command": "./job"}, long_command)
    assert [loss.lost for each in settled_log(project) for loss in each.losses] == [None]
