"""Installed outside the checkout, from a wheel or a git URL, it does the main job.

`make test-package` makes the two installations first, as that needs a package index.
"""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support.agents import run_to_end
from support.folders import picture

INSTALLS = Path(__file__).parents[1] / "dist"

pytestmark = pytest.mark.slow


@pytest.fixture(params=["from-wheel", "from-git"])
def installed(request, sandbox):
    folder = INSTALLS / request.param / "bin"
    assert folder.exists(), "run `make test-package`"
    (sandbox / "bin" / "turntree").symlink_to(folder / "turntree")
    return folder


def turntree(*arguments):
    return json.loads(run_to_end(["turntree", *arguments, "--json"]).stdout)


def test_the_main_job(installed, claude, root):
    claude.script |= {
        "ONE": [[claude.write(root / "a", "1\n")]],
        "TWO": [[claude.shell("rm a")]],
        "AGAIN": [],
    }
    claude.run("ONE")
    after_one = picture(root)
    claude.run("TWO", "--continue")
    one = next(c for c in turntree("log") if c["kind"] == "turn")
    resume = turntree("restore", one["id"], "--yes")["resume"]
    assert picture(root) == after_one
    claude.run("AGAIN", *resume[2:])
    assert claude.markers_sent() == ["ONE", "AGAIN"]
    assert turntree("doctor")["ok"]
    assert f"{installed.parent}/lib" in run_to_end(["turntree", "setup", "--print"]).stdout


def test_the_self_test_passes(installed, root):
    assert turntree("doctor", "--self-test")["ok"]


def test_the_mcp_server_answers(installed, root):
    async def timeline():
        server = StdioServerParameters(command="turntree", args=["mcp"], env=dict(os.environ))
        async with Client(server) as client:
            return await client.call_tool("timeline")

    turntree("checkpoint", "-m", "packaged")
    assert "packaged" in asyncio.run(timeline()).content[0].text


def test_the_app_opens_with_its_stylesheets(installed, root):
    script = """
import asyncio
from turntree.core.api import Project
from turntree.tui.shell.app import TurntreeApp

async def main():
    project = Project()
    project.checkpoint("packaged")
    async with TurntreeApp(project).run_test() as pilot:
        await pilot.pause()
        assert "packaged" in pilot.app.export_screenshot()
asyncio.run(main())
"""
    run_to_end([installed / "python", "-c", script])


@pytest.mark.parametrize(
    ("command", "extra"), [("send hello --method api", "api"), ("serve", "server")]
)
def test_a_missing_extra_says_how_to_install_it(installed, claude, root, command, extra):
    done = subprocess.run(["turntree", *command.split()], capture_output=True, text=True)
    assert done.returncode == 1 and f"[{extra}]" in done.stderr, done.stderr
