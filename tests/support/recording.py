"""Fixtures that use turntree as a user does: the real command, hook, daemon and store."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from turntree.core.api import Project
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.record.requests import ReadWorkingFiles
from turntree.core.model.errors import TurntreeError
from turntree.core.model.home import Home
from turntree.core.processes import identify
from turntree.core.protocol.client import Client, daemon_pid
from turntree.core.protocol.requests import Settle


def run(*arguments, status=0, settled=True, **options):
    """Run the `turntree` command, which must exit with `status` and never with a traceback."""
    # The command gives a busy daemon only a few seconds. A test must simply wait.
    if settled and (home := options.get("env", os.environ).get("TURNTREE_HOME")):
        with suppress(TurntreeError):  # a broken home is the command's to report
            Client(Home(Path(home))).ask(Settle(), timeout=60)
    options = {"text": True, "errors": "surrogateescape", "stdin": subprocess.DEVNULL, **options}
    done = subprocess.run(["turntree", *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in str(done.stderr)
    return done


def run_json(command, *arguments, **options):
    return json.loads(run(command, *arguments, "--json", **options).stdout)


def kill_daemon(home):
    """Once it has written what it has heard. `Traps` kills one at a chosen stage instead."""
    assert Client(home).ask(Settle(), timeout=60)
    process = identify(psutil.Process(daemon_pid(home)))
    os.kill(process.pid, signal.SIGKILL)
    assert process.wait(30)


def settled_log(project, kind=None):
    assert project.settle()
    return [each for each in project.log() if kind in (None, each.kind)]


@pytest.fixture
def project(root):
    return Project(root)


@pytest.fixture
def agent(root, home):
    """An open scripted agent. Use it as `with agent.turn("prompt"): agent.bash("...")`."""
    with ScriptedAgent(root, home) as opened:
        # Its opening hook returns before the first look, which would race with the test's files.
        Client(home).call(ReadWorkingFiles(), root)
        yield opened
