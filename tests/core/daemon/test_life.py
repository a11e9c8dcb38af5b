"""When the daemon stays and when it goes, and what its clients make of that."""

import asyncio
import os
import select
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support.recording import run_json
from support.waiting import wait_for
from turntree.core.api.access import without_waiting
from turntree.core.daemon.server import LOG_LIMIT
from turntree.core.db.connection import WriteConnection
from turntree.core.engine.engine import Engine
from turntree.core.model.errors import DaemonError
from turntree.core.processes import identify
from turntree.core.protocol import client, wire
from turntree.core.protocol.client import daemon_pid, stop_daemon


def idle_quickly(home):
    home.create()
    home.config.write_text("[daemon]\nidle_seconds = 0.2")


def test_the_daemon_exits_when_idle(project, home):
    idle_quickly(home)
    project.checkpoint()
    wait_for(lambda: not home.running_mark.exists(), "the daemon to leave")
    assert run_json("daemon", "status") == {"running": False, "pid": None}


def test_the_daemon_stays_while_an_agent_is_open(agent, home):
    daemon = psutil.Process(daemon_pid(home))
    with agent.turn("wait for me"):
        pass
    idle_quickly(home)
    home.socket.chmod(0o600)  # wakes it, to read the new setting
    wakes = daemon.num_ctx_switches().voluntary
    wait_for(lambda: daemon.num_ctx_switches().voluntary > wakes + 40, "many idle periods")
    assert daemon_pid(home) == daemon.pid
    agent.hook("SessionEnd")
    assert identify(daemon).wait(60)


@pytest.mark.parametrize(
    "remove",
    [
        lambda path: shutil.rmtree(path, ignore_errors=True),
        lambda path: path.rename(f"{path}-moved"),
    ],
)
def test_the_daemon_leaves_with_its_data_folder(project, home, remove):
    project.checkpoint()
    daemon = identify(psutil.Process(daemon_pid(home)))
    remove(home.path)
    assert daemon.wait(60)


def test_a_daemon_that_cannot_save_its_stat_cache_still_makes_way(project, root, home):
    (root / "a").touch()
    project.checkpoint()
    [state] = (home.path / "folders").iterdir()
    (state / "stat-cache").mkdir()
    stop_daemon(home)
    assert "stat cache" in home.log.read_text()
    assert project.checkpoint().checkpoint.gap is None


@pytest.mark.parametrize("accepted", [False, True])
def test_a_request_that_a_dying_daemon_never_read_goes_to_the_next(
    project, home, monkeypatch, accepted
):
    home.create()
    monkeypatch.chdir(home.path)
    with ThreadPoolExecutor() as pool, socket.socket(socket.AF_UNIX) as dying:
        dying.bind(home.socket.name)
        dying.listen()
        taken = pool.submit(project.checkpoint, "once")
        assert select.select([dying], [], [], 60)[0]
        if accepted:
            dying.accept()[0].close()
        dying.close()
        assert taken.result().checkpoint.label == "once"
    assert len(project.log()) == 1


def test_a_frozen_daemon_is_named_and_later_drops_the_request(project, root, home, monkeypatch):
    first = project.checkpoint().checkpoint
    (root / "later").write_text("work")
    pid = daemon_pid(home)
    os.kill(pid, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch, pytest.raises(DaemonError, match=f"process {pid}"):
            patch.setattr(client, "START_SECONDS", 0.2)
            without_waiting(project).restore(first.id)
    finally:
        os.kill(pid, signal.SIGCONT)
    wait_for(lambda: "A client left early" in home.log.read_text())
    assert [each.kind for each in (project.checkpoint().checkpoint, *project.log())] == [
        "manual"
    ] * 3
    assert (root / "later").exists()


def test_a_newer_client_retires_an_older_daemon(project, home, monkeypatch):
    project.checkpoint()
    old, built = daemon_pid(home), wire.build()
    builds = iter([built + 1, built])
    monkeypatch.setattr(wire, "build", lambda: next(builds))
    project.checkpoint()
    assert daemon_pid(home) != old
    assert len(project.log()) == 2


def test_a_full_log_is_set_aside(project, agent, home):
    with home.log.open("ab") as log:
        log.write(b"old\n" * (LOG_LIMIT // 4))
    agent.hook(7)
    assert "A hook failed" in home.log.read_text() and home.log.stat().st_size < 10_000


def test_callers_that_need_a_new_store_at_once_all_get_it(home):
    async def open_together():
        folders = Engine(home, WriteConnection(home.database)).folders
        return await asyncio.gather(*(folders.store("project") for _ in range(6)))

    home.create()
    assert len(set(asyncio.run(open_together()))) == 1
