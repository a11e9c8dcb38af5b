import json
import subprocess

import pytest

from support.recording import run, run_json


@pytest.fixture
def settings(sandbox):
    path = sandbox / "home" / ".claude" / "settings.json"
    path.parent.mkdir()
    return path


@pytest.fixture
def echoing_agent(sandbox):
    program = sandbox / "bin" / "claude"
    program.write_text('#!/bin/sh\ncat\nprintf "%s\\n" "$@"\necho oops >&2\nexit 7\n')
    program.chmod(0o755)


def test_arguments_streams_and_status_pass_through(root, echoing_agent):
    arguments = ["--help", "--json", "-C", "two words", "--", "-x"]
    done = run("claude", *arguments, status=7, stdin=None, input="typed\n")
    lines = done.stdout.splitlines()
    assert (lines[0], done.stderr) == ("typed", "oops\n")
    assert [line for line in lines if line in arguments] == arguments


def test_a_broken_store_does_not_keep_the_user_from_the_agent(root, home, echoing_agent):
    home.create()
    home.database.write_bytes(b"damaged" * 1000)
    assert "may go unrecorded" in run("claude", status=7).stderr


def test_no_agent_installed(root, home):
    [line] = run("claude", status=1).stderr.splitlines()
    assert "not installed" in line
    assert not home.database.exists()


def test_setup_and_remove_leave_the_rest_alone(settings):
    mine = '{\n  "model": "opus"\n}\n'
    settings.write_text(mine)
    run("setup", status=1)
    run("setup", "--dry-run")
    assert settings.read_text() == mine
    assert run_json("setup", "--yes")["changed"]
    assert not run_json("setup", "--yes")["changed"]
    printed = json.loads(run("setup", "claude", "--print").stdout)
    assert json.loads(settings.read_text()) == {"model": "opus", **printed}
    run("setup", "--remove", "--yes")
    assert settings.read_text() == mine


def test_damaged_settings_give_one_line_and_stay(settings):
    settings.write_text('{"model": ')
    [line] = run("setup", "--yes", status=1).stderr.splitlines()
    assert str(settings) in line
    assert settings.read_text() == '{"model": '


def test_the_hook_is_harmless_once_turntree_is_gone():
    hooks = json.loads(run("setup", "--print").stdout)["hooks"]
    command = hooks["PreToolUse"][0]["hooks"][0]["command"].replace("hook.py", "gone.py")
    done = subprocess.run(command, shell=True, input="{}", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
