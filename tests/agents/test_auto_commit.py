"""The commits of Claude Code's own Stop hook are not the user's. The real program."""

import json
import os

import psutil
import pytest

from support.committing import pending, repository, shell, subjects  # noqa: F401
from support.own_hooks import open_screen, type_prompt
from support.recording import run
from support.runs import outcomes
from turntree.core.agents.registry import adapter

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

HOOK = "if [ -e auto ]; then sleep $(cat auto); rm auto; git add -A; git commit -qm Auto; fi"


@pytest.mark.usefixtures("repository")
def test_a_stop_hooks_commit_accepts_nothing_and_the_users_does(claude, project):
    run("setup", "claude", "--yes")
    path = adapter("claude").settings_file(os.environ)
    settings = json.loads(path.read_text()) | {"permissions": {"allow": ["Bash"]}}
    settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": HOOK}]})
    path.write_text(json.dumps(settings))
    server = claude.shell("sleep 200")
    server["input"]["run_in_background"] = psutil.LINUX
    claude.script = {
        "QUICK": [[claude.shell("echo quick > a; echo 0 > auto")]],
        "SLOW": [[claude.shell("echo slow > b; echo 1 > auto")]],
        "SERVE": [*[[server]] * psutil.LINUX, [claude.shell("sleep 1; echo mine > c")]],
    }
    with open_screen(claude, "QUICK") as screen:
        screen.wait_until(lambda: len(subjects()) == 2, "the first commit")
        screen.wait_until(lambda: outcomes(project) == ["done"], "the first turn")
        type_prompt(screen, "SLOW")
        screen.wait_until(lambda: len(subjects()) == 3, "the second commit")
        assert pending(project) == ["quick", "slow"]
        type_prompt(screen, "SERVE")
        screen.wait_until(lambda: outcomes(project) == ["done"] * 3, "the third turn")
        assert "mine" in pending(project)
        shell("git add -A; git commit -qm Mine")
        assert pending(project) == ["quick", "slow"]
